# R.
from: base
apt:
  - r-base-core
