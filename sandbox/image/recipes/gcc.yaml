# C and C++.
from: base
apt:
  - g++
  - libboost-dev
  - libssl-dev
  - pkgconf
run:
  # The options are those of the cpp language, of Judge0 and of SandboxFusion. GCC takes the file
  # of the directory that fits, and reads the headers if none does.
  - |
    for header in bits/stdc++.h iostream; do
      mkdir -p "/usr/local/include/precompiled/$header.gch"
      echo "#include <$header>" >"/usr/local/include/precompiled/$header"
      for options in 'gnu++20 -O2' 'gnu++14 -O0 -fno-unreachable-traps' 'c++17 -O0 -fno-unreachable-traps'; do
        g++ -std=$options -pthread -x c++-header "/usr/local/include/precompiled/$header" \
          -o "/usr/local/include/precompiled/$header.gch/${options%% *}"
      done
    done
