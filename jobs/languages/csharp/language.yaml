name: csharp
aliases: [cs, "c#"]
extensions: [.cs]
image: lang-mono
sources:
  main.cs: "{{.Code}}"
compile: [mcs, -optimize+, -r:System.Numerics, -out:main.exe, -recurse:*.cs]
outputs: [main.exe]
run: [mono, main.exe]

tests:
  sources:
    main.cs: |
      {{.Code}}
      {{.Tests}}
    kiln_tests.cs: '{{.Render "tests.tmpl"}}'
  compile: [mcs, -d:DEBUG, -main:KilnTests, -r:System.Numerics, -out:main.exe, -recurse:*.cs]

probe:
  good: class P { static void Main() { System.Console.WriteLine("ok"); } }
  bad: class P { static int Main() { return 1; } }
