# OCaml.
from: base
apt:
  - ocaml
