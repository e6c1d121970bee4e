# C#.
from: base
apt:
  - mono-mcs
  - libmono-system-numerics4.0-cil
