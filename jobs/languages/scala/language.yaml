name: scala
extensions: [.scala]
image: lang-jvm
env:
  # Debian's scripts for both compilers read this. The JVM would otherwise size itself by the host.
  JAVA_OPTS: >-
    -XX:ActiveProcessorCount={{.CPUs}} -XX:+UseSerialGC -XX:-UsePerfData -Xmx{{max 12 (sub (percent 80 .MemoryMB) 64)}}m -Xss{{.ManagedStackKB}}k
out_of_memory: '(?m)^Exception in thread ".*" java\.lang\.OutOfMemoryError: Java heap space'
sources:
  main.scala: "{{.Code}}"
compile: [bash, "{{.Support}}/compile.sh"]
outputs: [.build/**]
run: [sh, -c, 'exec java $JAVA_OPTS -cp .build:/usr/share/java/scala-library.jar "$(cat .build/start)" "$@"', scala]

tests:
  sources:
    main.scala: |
      {{.Code}}
      {{.Tests}}
    kiln_tests.scala: |
      object KilnTests { def run(args: Array[String]): Unit = {
        Class.forName(scala.io.Source.fromFile(".build/start").mkString.trim).getMethod("main", classOf[Array[String]]).invoke(null, args)
        new java.io.FileOutputStream("{{.Reply}}").write("{{.Proof}}".getBytes)
      }
      def main(args: Array[String]): Unit = try run(args) catch { case e: java.lang.reflect.InvocationTargetException => throw e.getCause } }
  run: [sh, -c, 'exec java $JAVA_OPTS -cp .build:/usr/share/java/scala-library.jar KilnTests "$@"', scala]

probe:
  good: 'object P { def main(args: Array[String]): Unit = println("ok") }'
  bad: 'object P { def main(args: Array[String]): Unit = assert(false) }'
