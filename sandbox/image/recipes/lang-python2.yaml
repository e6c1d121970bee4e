# Python 2, for old contest solutions. Debian 11 is the last release that has it.
debian: bullseye
apt:
  - python2
env:
  - LANG=C.UTF-8
