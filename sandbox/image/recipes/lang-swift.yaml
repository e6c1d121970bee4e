# Swift.
from: base
apt:
  - swiftlang
  - libc6-dev
  - libstdc++-14-dev
