name: java
extensions: [.java]
image: java
env:
  # The image's java and javac add these. The JVM would otherwise size itself by the host.
  KILN_JAVA_OPTIONS: >-
    -XX:ActiveProcessorCount={{.CPUs}} -XX:MaxRAM={{.MemoryMB}}m -Xmx{{max 12 (sub (percent 90 .MemoryMB) 48)}}m
    -Xss{{.ManagedStackKB}}k -XX:-UsePerfData -Xlog:disable -Xlog:all=error:stderr
# The JVM prints the second form when it has no memory left even for the stack trace.
out_of_memory: '(?m)^Exception(?: in thread ".*" java\.lang\.OutOfMemoryError: Java heap space|: java\.lang\.OutOfMemoryError thrown from)'
sources:
  Main.java: "{{.Code}}"
compile:
  - sh
  - -c
  - exec java -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:AOTCache=/opt/java/compile.aot -cp /opt/java/kiln.jar kiln.Compile $JAVACFLAGS
outputs: [.build/launch, .build/classes/**]
run: [sh, -c, &java 'exec java -ea -XX:+UseSerialGC -XX:AOTCache=/opt/java/run.aot $JAVAFLAGS "$@"', java, "@.build/launch"]

tests:
  sources:
    Main.java: "{{.Code}}"
    .build/tests: "{{.Tests}}"
    .build/proof: -Dkiln.reply={{.Reply}} -Dkiln.proof={{.Proof}}
  run: [sh, -c, *java, java, "@.build/proof", "@.build/launch"]

probe:
  good: class Main { public static void main(String[] args) { System.out.println("ok"); } }
  bad: class Main { public static void main(String[] args) { assert false; } }
