# Scala and Kotlin. Their Debian packages need an older Java than the image java has.
from: base
apt:
  - default-jdk-headless
  - scala
  - kotlin
