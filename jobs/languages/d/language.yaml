name: d
aliases: [dlang]
extensions: [.d]
image: lang-d
sources:
  main.d: "{{.Code}}"
compile: [gdc, -O2, main.d, -o, main]
outputs: [main]
run: [./main]

tests:
  sources:
    # The tests are unittest blocks. Those of a module run in order, up to the first that fails.
    main.d: |
      {{.Code}}
      {{.Tests}}
      unittest { import core.sys.posix.fcntl : open; import core.sys.posix.unistd : write; enum proof = "{{.Proof}}"; write(open("{{.Reply}}", 1), proof.ptr, proof.length); }
  compile: [gdc, -funittest, -fmain, main.d, -o, main]

probe:
  good: import std.stdio; void main() { writeln("ok"); }
  bad: int main() { return 1; }
