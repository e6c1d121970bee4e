# What the runtime writes on stderr when a checker fails by accident. docs/jobs.md says how these are used.
load: '(?m)^(?:Exception in thread "main" |Caused by: )java\.lang\.(?:NoClassDefFoundError|ClassNotFoundException|UnsatisfiedLinkError).*'
crash: '(?m)^Exception in thread "main" java\.(?:lang\.(?:\w*IndexOutOfBounds|NullPointer|Arithmetic|ClassCast)|io\.FileNotFound|nio\.file\.NoSuchFile)Exception.*'
