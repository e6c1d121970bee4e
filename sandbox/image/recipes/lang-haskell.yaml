# Haskell.
from: base
apt:
  - ghc
