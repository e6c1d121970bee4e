name: rust
aliases: [rs]
extensions: [.rs]
image: rust
env:
  RUST_MIN_STACK: "{{mul .StackKB 1024}}"
  RUST_TEST_THREADS: "{{.CPUs}}"
  CARGO_BUILD_JOBS: "{{.CPUs}}"
sources:
  main.rs: "{{.Code}}"
compile: [bash, "{{.Support}}/compile.sh", program]
outputs: [.build/main]
run: [.build/main]

tests:
  sources:
    # In a module of their own, the tests cannot clash with a `mod tests` of the code's.
    main.rs: |
      {{.Code}}
      #[allow(unused_imports)] mod kiln_tests { use super::*;
      {{.Tests}}
      }
    # Rust's main returns only if the harness has run every test, and the linker starts the program here.
    .build/proof.c: |
      #include <fcntl.h>
      #include <unistd.h>
      int __real_main(int, char **);
      int __wrap_main(int count, char **arguments) {
        static const char proof[] = "{{.Proof}}";
        return __real_main(count, arguments) || write(open("{{.Reply}}", O_WRONLY), proof, sizeof proof - 1) < 0;
      }
  compile: [bash, "{{.Support}}/compile.sh", tests]
  run: [.build/main, "kiln_tests::"]

probe:
  good: fn main() { println!("ok"); }
  bad: fn main() { panic!() }
