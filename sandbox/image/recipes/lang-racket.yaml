# Racket.
from: base
apt:
  - racket
