# D.
from: base
apt:
  - gdc
  - libc6-dev
