# The small interpreters: Ruby, PHP, Lua, Perl, Common Lisp and Prolog, with the test libraries that MultiPL-E uses.
from: base
apt:
  - ruby
  - ruby-test-unit
  - php-cli
  - php-bcmath
  - php-mbstring
  - lua5.3
  - lua-unit
  - perl
  - libtest-deep-perl
  - libdata-compare-perl
  - sbcl
  - swi-prolog-core
