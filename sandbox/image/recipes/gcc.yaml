# C and C++.
from: base
apt:
  - g++
  - libboost-dev
  - libssl-dev
  - pkgconf
run:
  # The options are those of the cpp language. With others, GCC passes these over and reads the headers.
  - |
    for header in bits/stdc++.h iostream; do
      mkdir -p "$(dirname "/usr/local/include/precompiled/$header")"
      echo "#include <$header>" >"/usr/local/include/precompiled/$header"
      g++ -std=gnu++20 -O2 -pthread -x c++-header "/usr/local/include/precompiled/$header"
    done
