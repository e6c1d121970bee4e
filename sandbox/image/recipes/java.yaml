# Java, with a compiler driver, a launcher for tests, and caches that start both quickly.
from: base
apt:
  - openjdk-25-jdk-headless
  - libjavatuples-java # MultiPL-E
env:
  - JAVA_HOME=/opt/java/jdk
files:
  /opt/java/src/kiln/Compile.java: |
    package kiln;

    import com.sun.source.tree.*;
    import com.sun.source.util.*;
    import java.io.*;
    import java.nio.charset.StandardCharsets;
    import java.nio.file.*;
    import java.util.*;
    import java.util.function.Predicate;
    import java.util.regex.*;
    import java.util.stream.*;
    import javax.tools.*;

    /**
     * Compiles Main.java, followed by .build/tests if there is such a file, with the other sources
     * and the jars in the working directory. It writes the arguments for java to .build/launch.
     */
    public class Compile {
        static final Path CODE = Path.of("Main.java"), TESTS = Path.of(".build/tests");
        static final String LIBRARIES = "/opt/java/kiln.jar:/usr/share/java/javatuples.jar";
        static final String BLANK = "(?:\\s++|//.*+|/\\*(?s:.*?)\\*/)*+";
        static final Pattern PACKAGE = Pattern.compile(BLANK + "package\\s[^;]*;");
        static final Pattern IMPORT = Pattern.compile("\\G" + BLANK + "(import\\s[^;]*;)");

        /** A source whose public classes may have any names. */
        static class Source extends SimpleJavaFileObject {
            final String name, text;

            Source(Path path, String text) {
                super(path.toUri(), Kind.SOURCE);
                this.name = path.toString();
                this.text = text;
            }

            @Override public String getName() { return name; }
            @Override public CharSequence getCharContent(boolean lenient) { return text; }
            @Override public boolean isNameCompatible(String simpleName, Kind kind) { return !simpleName.endsWith("-info"); }
        }

        /** A class with a main method. The lowest rank wins. */
        record Start(String name, int rank) {}

        public static void main(String[] options) throws IOException {
            System.exit(compile(options) ? 0 : 1);
        }

        static boolean compile(String[] extraOptions) throws IOException {
            String code = read(CODE), tests = Files.exists(TESTS) ? read(TESTS) : null;
            String text = tests == null ? code : join(code, tests);
            long linesBefore = tests == null ? 0 : (code + "\n").lines().count();
            List<JavaFileObject> sources = new ArrayList<>(List.of(new Source(CODE, text)));
            String classPath = LIBRARIES + ":.build/classes:.";
            try (Stream<Path> walk = Files.walk(Path.of(""))) {
                for (Path path : walk.filter(Files::isRegularFile).sorted().toList()) {
                    String name = path.toString();
                    if (name.endsWith(".jar")) classPath += ":" + name;
                    if (name.endsWith(".java") && !name.endsWith("-info.java") && !path.equals(CODE)) sources.add(new Source(path, read(path)));
                }
            }

            List<String> options = new ArrayList<>(List.of("-d", ".build/classes", "-cp", classPath, "-sourcepath", "", "-proc:none", "-XDstringConcat=inline"));
            options.addAll(List.of(extraOptions));
            JavacTask task = (JavacTask) ToolProvider.getSystemJavaCompiler().getTask(null, null, null, options, null, sources);
            List<Start> starts = new ArrayList<>();
            task.addTaskListener(new TaskListener() {
                @Override public void finished(TaskEvent event) {
                    if (event.getKind() != TaskEvent.Kind.PARSE) return;
                    CompilationUnitTree unit = event.getCompilationUnit();
                    boolean isCode = event.getSourceFile().getName().equals(CODE.toString());
                    if (tests != null && !isCode) return;
                    SourcePositions positions = Trees.instance(task).getSourcePositions();
                    Predicate<Tree> counts = main -> unit.getLineMap().getLineNumber(positions.getStartPosition(unit, main)) > linesBefore;
                    String prefix = unit.getPackageName() == null ? "" : unit.getPackageName() + ".";
                    for (Tree type : unit.getTypeDecls()) {
                        if (type instanceof MethodTree method && isMain(method) && counts.test(method)) {
                            starts.add(new Start(Path.of(event.getSourceFile().getName()).getFileName().toString().replace(".java", ""), isCode ? 0 : 100));
                        }
                        findStarts(type, prefix, isCode ? 0 : 100, counts, starts);
                    }
                }
            });
            if (!task.call()) return false;
            if (starts.isEmpty()) {
                System.err.println("error: no class of the " + (tests == null ? "code" : "tests") + " has a main method");
                return false;
            }
            String start = Collections.min(starts, Comparator.comparingInt(Start::rank)).name();
            if (tests != null) start = "kiln.RunTests " + start + " " + linesBefore;
            Files.writeString(Path.of(".build/launch"), "-cp \"" + classPath + "\" " + start + "\n");
            return true;
        }

        static String read(Path path) throws IOException {
            return new String(Files.readAllBytes(path), StandardCharsets.UTF_8).replaceFirst("^\uFEFF", "");
        }

        /** Puts tests after code. Their imports go to its top, and no line moves. */
        static String join(String code, String tests) {
            Matcher testsPackage = PACKAGE.matcher(tests), codePackage = PACKAGE.matcher(code);
            int headerEnd = testsPackage.lookingAt() ? testsPackage.end() : 0;
            StringBuilder imports = new StringBuilder();
            for (Matcher found = IMPORT.matcher(tests).region(headerEnd, tests.length()); found.find(); headerEnd = found.end()) {
                imports.append(found.group(1).replaceAll("\\s", " "));
            }
            int top = codePackage.lookingAt() ? codePackage.end() : 0;
            return code.substring(0, top) + imports + code.substring(top) + "\n"
                + tests.substring(0, headerEnd).replaceAll("[^\\r\\n]", "") + tests.substring(headerEnd);
        }

        static boolean isMain(MethodTree method) {
            return method.getName().contentEquals("main") && String.valueOf(method.getReturnType()).equals("void")
                && (method.getParameters().isEmpty() || method.getParameters().size() == 1 && method.getParameters().get(0).getType().toString().contains("String"));
        }

        static void findStarts(Tree tree, String prefix, int rank, Predicate<Tree> counts, List<Start> starts) {
            if (!(tree instanceof ClassTree type)) return;
            String name = prefix + type.getSimpleName();
            boolean isPublic = type.getModifiers().getFlags().contains(javax.lang.model.element.Modifier.PUBLIC);
            for (Tree member : type.getMembers()) {
                if (member instanceof MethodTree method && isMain(method) && counts.test(method)) {
                    starts.add(new Start(name, rank + (isPublic ? 0 : 2) + (type.getSimpleName().contentEquals("Main") ? 0 : 1)));
                }
                findStarts(member, name + "$", rank + 4, counts, starts);
            }
        }
    }
  /opt/java/src/kiln/RunTests.java: |
    package kiln;

    import java.io.*;
    import java.lang.reflect.*;
    import java.util.*;

    /** Runs the main method of tests, given its class and the number of lines before them, and gives the proof of their end. */
    public class RunTests extends Thread implements Thread.UncaughtExceptionHandler {
        private final String reply = System.clearProperty("kiln.reply"), proof = System.clearProperty("kiln.proof");
        private int linesBefore;
        private volatile boolean returned, failed;

        public static void main(String[] args) throws Throwable {
            RunTests watch = new RunTests();
            watch.linesBefore = Integer.parseInt(args[1]);
            Runtime.getRuntime().addShutdownHook(watch);
            Thread.setDefaultUncaughtExceptionHandler(watch);
            try {
                callMain(Class.forName(args[0]), Arrays.copyOfRange(args, 2, args.length));
            } catch (InvocationTargetException wrapped) {
                watch.failed = true;
                throw wrapped.getCause();
            }
            watch.returned = true;
        }

        private static void callMain(Class<?> type, String[] args) throws ReflectiveOperationException {
            Method main;
            try {
                main = type.getDeclaredMethod("main", String[].class);
            } catch (NoSuchMethodException absent) {
                main = type.getDeclaredMethod("main");
            }
            Object instance = null;
            if (!Modifier.isStatic(main.getModifiers())) {
                Constructor<?> constructor = type.getDeclaredConstructor();
                constructor.setAccessible(true);
                instance = constructor.newInstance();
            }
            main.setAccessible(true);
            main.invoke(instance, main.getParameterCount() == 0 ? new Object[0] : new Object[] {args});
        }

        /** An assertion fails the tests in whichever thread it is made. */
        @Override public void uncaughtException(Thread thread, Throwable error) {
            failed |= error instanceof AssertionError;
            System.err.print("Exception in thread \"" + thread.getName() + "\" ");
            error.printStackTrace();
        }

        /** Runs as the JVM shuts down. */
        @Override public void run() {
            StackTraceElement exit = callerOfExit();
            boolean ended = exit == null ? returned : "Main.java".equals(exit.getFileName()) && exit.getLineNumber() > linesBefore;
            if (!ended || failed) return;
            try (OutputStream out = new FileOutputStream(reply)) {
                out.write(proof.getBytes());
            } catch (IOException error) {
                throw new UncheckedIOException(error);
            }
        }

        private static StackTraceElement callerOfExit() {
            for (StackTraceElement[] frames : Thread.getAllStackTraces().values()) {
                boolean exiting = false;
                for (StackTraceElement frame : frames) {
                    if (frame.getMethodName().equals("exit") && frame.getClassName().startsWith("java.lang.")) exiting = true;
                    else if (exiting) return frame;
                }
            }
            return null;
        }
    }
  # What the caches are trained on. They hold the JDK's classes that compiling and running it load.
  /opt/java/src/kiln/Training.java: |
    package kiln;

    import java.io.*;
    import java.math.*;
    import java.util.*;
    import java.util.stream.*;

    public class Training {
        record Pair(int left, String right) {}
        enum Side { LEFT, RIGHT }

        public static void main(String[] args) throws IOException {
            Scanner scanner = new Scanner("1 2.5 word");
            Map<String, List<Pair>> pairs = new TreeMap<>();
            pairs.computeIfAbsent("a", key -> new LinkedList<>()).add(new Pair(scanner.nextInt(), scanner.nextDouble() + scanner.next()));
            Queue<Integer> queue = new PriorityQueue<>(Comparator.comparingInt(Integer::intValue).reversed());
            for (int n : IntStream.range(0, 9).filter(i -> i % 2 == 0).toArray()) queue.add(n);
            Object side = switch (Side.valueOf("LEFT")) { case LEFT -> new BigDecimal("1.5").pow(40); default -> BigInteger.TEN; };
            try (PrintWriter out = new PrintWriter(new BufferedWriter(new OutputStreamWriter(System.out)))) {
                String line = new BufferedReader(new InputStreamReader(System.in)).readLine();
                out.printf("%s %s %.2f%n", pairs, side instanceof Number n ? n : line, Arrays.asList(1.0, 2.0).get(0));
                out.println(queue.stream().sorted().map(String::valueOf).collect(Collectors.joining(" ")).replaceAll("\\s+", ","));
            }
            assert new StringTokenizer("a b").countTokens() == 2;
        }
    }
run:
  - |
    ln -s "$(dirname "$(dirname "$(readlink -f /usr/bin/javac)")")" /opt/java/jdk
    javac -d /tmp/classes /opt/java/src/kiln/*.java
    jar --create --no-compress --file /opt/java/kiln.jar -C /tmp/classes .
    cd /tmp && mkdir training && cd training && cp /opt/java/src/kiln/Training.java Main.java
    java -XX:+UseSerialGC -XX:AOTCacheOutput=/opt/java/compile.aot -cp /opt/java/kiln.jar kiln.Compile
    java -XX:+UseSerialGC -XX:AOTCacheOutput=/opt/java/run.aot -cp /opt/java/kiln.jar kiln.Training </dev/null
  # JAVA_TOOL_OPTIONS would do the same, but announces itself on stderr.
  - |
    printf '#!/bin/sh\nexec /usr/bin/java $KILN_JAVA_OPTIONS "$@"\n' >/usr/local/bin/java
    printf '#!/bin/sh\nfor option in $KILN_JAVA_OPTIONS; do set -- "-J$option" "$@"; done\nexec /usr/bin/javac "$@"\n' >/usr/local/bin/javac
    chmod +x /usr/local/bin/java /usr/local/bin/javac
