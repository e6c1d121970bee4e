# Python and Bash, with the tools that scripts expect to find.
debian: trixie
apt:
  - python3
  - python-is-python3
  - python3-numpy
  - libopenblas0-pthread # Honours OPENBLAS_NUM_THREADS and OMP_NUM_THREADS.
  - python3-pytest
  - python3-pip
  - python3-sortedcontainers
  - python3-venv
  - adduser
  - bc
  - bzip2
  - ca-certificates
  - curl
  - file
  - gawk
  - git
  - jq
  - less
  - locales
  - make
  - netbase
  - passwd
  - patch
  - procps
  - ripgrep
  - sudo # It works only in a sandbox with root.
  - tmux
  - tzdata
  - tzdata-legacy # Old names of time zones, such as US/Eastern.
  - unzip
  - wget
  - xz-utils
env:
  - LANG=C.UTF-8
files:
  /etc/sudoers.d/user: |
    user ALL=(ALL:ALL) NOPASSWD: ALL
run:
  # E2B's SDKs expect this account. Its ids lie below those that useradd gives out.
  - groupadd --gid 900 user
  - useradd --uid 900 --gid 900 --create-home --shell /bin/bash --key HOME_MODE=0755 user
  - chmod 440 /etc/sudoers.d/user
  # Programs ask for this locale by name. Outside an archive, it costs the others nothing.
  - localedef --no-archive --inputfile=en_US --charmap=UTF-8 en_US.UTF-8
  # A sandbox is used once, so there is no system for pip to protect.
  - rm -f /usr/lib/python3*/EXTERNALLY-MANAGED
  # The root is read-only: a module with no bytecode would be compiled by every job.
  - python3 -m compileall -q -j 0 /usr/lib/python3 /usr/lib/python3.*
