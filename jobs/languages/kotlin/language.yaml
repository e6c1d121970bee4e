name: kotlin
aliases: [kt]
extensions: [.kt]
image: lang-jvm
env:
  # Debian's script for the compiler reads this. The JVM would otherwise size itself by the host.
  JAVA_OPTS: >-
    -XX:ActiveProcessorCount={{.CPUs}} -XX:+UseSerialGC -XX:-UsePerfData -Xmx{{max 12 (sub (percent 80 .MemoryMB) 64)}}m -Xss{{.ManagedStackKB}}k
out_of_memory: '(?m)^Exception in thread ".*" java\.lang\.OutOfMemoryError: Java heap space'
sources:
  main.kt: "{{.Code}}"
compile: [sh, -c, 'JAVA_OPTS="$JAVA_OPTS -XX:TieredStopAtLevel=1" exec kotlinc -include-runtime -d main.jar .']
outputs: [main.jar]
run: [sh, -c, 'exec java $JAVA_OPTS -jar main.jar "$@"', kotlin]

probe:
  good: 'fun main(args: Array<String>) { println("ok") }'
  bad: 'fun main(args: Array<String>) { error("bad") }'
