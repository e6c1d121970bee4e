package bench

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"example.com/kiln/jobs"
)

// BenchmarkCompiledJob compares one job, from its source to its verdict, with the same image's toolchain and no isolation.
func BenchmarkCompiledJob(b *testing.B) {
	for _, language := range []struct{ name, image, file, code, bare string }{
		{"cpp", "gcc", "main.cpp", cppSquare, "g++ -O2 -std=gnu++20 main.cpp -o main && ./main"},
		{"rust", "rust", "main.rs", `fn main() { println!("{}", 7 * 7) }`, "rustc -O main.rs && ./main"},
		{"go", "go", "main.go", "package main\nimport \"fmt\"\nfunc main() { fmt.Println(7 * 7) }", "go build -o main main.go && ./main && echo // >>main.go"},
		{"java", "java", "Main.java", "public class Main { public static void main(String[] a) { System.out.println(7 * 7); } }", "javac Main.java && java Main"},
	} {
		b.Run(language.name, func(b *testing.B) {
			toolchain, kiln, container := unpack(b, language.image), startService(b), startService(b, "--backend", "container")
			if err := os.WriteFile(filepath.Join(toolchain.dir, "work", language.file), []byte(language.code+"\n"), 0o644); err != nil {
				b.Fatal(err)
			}
			// Each run of a job is a batch of its own, so each is compiled.
			job := jobs.Job{Language: language.name, Code: jobs.Text(language.code), Stdin: jobs.Text("7"), ExpectedStdout: jobs.Text("49")}
			ways := []way{
				{"bare", 1, func() int {
					const enter = `mount -t proc none "$1/proc"; mount --rbind /dev "$1/dev"; echo 7 | chroot "$1" sh -c "cd /work && $2"`
					bare := exec.CommandContext(b.Context(), "sh", "-ec", enter, "sh", toolchain.dir, language.bare)
					bare.Env = append([]string{"HOME=/work", "PATH=/usr/sbin:/usr/bin"}, toolchain.env...)
					bare.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
					if output, err := bare.CombinedOutput(); string(output) != "49\n" {
						b.Fatalf("%v: %s", err, output)
					}
					return 1
				}},
				{"gvisor", 1, func() int { return kiln.run(job) }},
				{"container", 1, func() int { return container.run(job) }},
			}
			for _, w := range ways {
				w.run()
				w.run()
			}
			rates := race(b, ways...)
			reportRatio(b, "gvisor", "bare", rates[1]/rates[0])
			reportRatio(b, "container", "bare", rates[2]/rates[0])
		})
	}
}
