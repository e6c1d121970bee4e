package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/kiln/cmd/kiln/kilntest"
	"example.com/kiln/jobs"
	"example.com/kiln/sandbox/docker/dockertest"
	"example.com/kiln/sandbox/gvisor"
	"example.com/kiln/sandbox/sandboxtest"
)

// service is a real `kiln up` with default hardening and durability.
type service struct {
	*kilntest.Stack
	b *testing.B
}

func startService(b *testing.B, args ...string) service {
	return service{kilntest.Up(b, append([]string{"--slots", strconv.Itoa(*parallel)}, args...)...), b}
}

// run submits a batch, reads its results and returns how many passed.
func (s service) run(batch ...jobs.Job) (passed int) {
	status, err := s.Client.SubmitBatch(s.b.Context(), jobs.Batch{Jobs: batch})
	if err != nil {
		s.b.Fatal(err)
	}
	for result, err := range s.Client.Results(s.b.Context(), status.ID) {
		if err != nil {
			s.b.Fatal(err)
		}
		if result.Result.Verdict == jobs.VerdictPassed {
			passed++
		}
	}
	return passed
}

func (s service) runPrograms(programs []program) (passed int) {
	batch := make([]jobs.Job, len(programs))
	for i, p := range programs {
		batch[i] = p.job()
	}
	return s.run(batch...)
}

// root is an image unpacked on the host, so that every way runs the very same programs.
type root struct {
	dir string
	env []string
	b   *testing.B
}

func unpackBase(b *testing.B) root { return unpack(b, "base") }

func unpack(b *testing.B, name string) root {
	image := sandboxtest.Image(b, name)
	r := root{dir: filepath.Join(b.TempDir(), "root"), env: image.Env, b: b}
	r.must(exec.CommandContext(b.Context(), "fsck.erofs", "--extract="+r.dir, image.RootFS))
	return r
}

func (r root) must(cmd *exec.Cmd) {
	if output, err := cmd.CombinedOutput(); err != nil {
		r.b.Fatalf("%s: %v\n%s", cmd, err, output)
	}
}

var pythonEnv = []string{"LANG=C.UTF-8", "OPENBLAS_NUM_THREADS=1", "PYTHONHASHSEED=0"}

// bare returns python3 with no isolation at all, only its root changed.
func (r root) bare(source, stdin string) *exec.Cmd {
	file, err := os.CreateTemp(filepath.Join(r.dir, "work"), "*.py")
	if err == nil {
		defer file.Close()
		_, err = file.WriteString(source)
	}
	if err != nil {
		r.b.Fatal(err)
	}
	return &exec.Cmd{
		Path: "/usr/bin/python3", Args: []string{"/usr/bin/python3", filepath.Base(file.Name())}, Env: pythonEnv, Dir: "/work",
		Stdin: strings.NewReader(stdin), SysProcAttr: &syscall.SysProcAttr{Chroot: r.dir},
	}
}

// importIntoDocker starts a daemon that has the root as the image base, and returns its address.
func (r root) importIntoDocker() (host string) {
	runsc, err := gvisor.FindRunsc("")
	if err != nil {
		r.b.Fatal(err)
	}
	daemon, err := dockertest.Start(r.b.Context(), runsc)
	if err != nil {
		r.b.Fatal(err)
	}
	r.b.Cleanup(func() { daemon.Stop() })
	r.must(exec.CommandContext(r.b.Context(), "sh", "-c", `tar -C "$1" -c . | docker --host "$2" import - base`, "sh", r.dir, daemon.Host))
	return daemon.Host
}

// startDocker returns a function that gives `docker run --runtime=runsc` with the hardening that kiln has.
func (r root) startDocker() func(source, stdin string) *exec.Cmd {
	host := r.importIntoDocker()
	args := strings.Fields(`run --rm -i --runtime=runsc --network=none --read-only --cap-drop=ALL --security-opt=no-new-privileges
		--user=1000:1000 --memory=2g --memory-swap=2g --cpus=1 --ulimit=nproc=256 --log-driver=none
		--tmpfs=/work:exec,size=500m --tmpfs=/tmp:exec,size=500m --workdir=/work`)
	for _, setting := range pythonEnv {
		args = append(args, "--env="+setting)
	}
	return func(source, _ string) *exec.Cmd {
		cmd := exec.CommandContext(r.b.Context(), "docker", slices.Concat([]string{"--host", host}, args, []string{"base", "python3", "-"})...)
		cmd.Stdin = strings.NewReader(source)
		return cmd
	}
}

// runEach runs programs in parallel, each by a command of its own, and returns how many passed.
func runEach(programs []program, command func(source, stdin string) *exec.Cmd) int {
	var passed atomic.Int64
	var group errgroup.Group
	group.SetLimit(*parallel)
	for _, p := range programs {
		cmd := command(p.source(), "")
		group.Go(func() error {
			if cmd.Run() == nil {
				passed.Add(1)
			}
			return nil
		})
	}
	_ = group.Wait()
	return int(passed.Load())
}

// way does some units of work, and says how many of them came out right.
type way struct {
	name  string
	units int
	run   func() (right int)
}

// race measures the ways in turn, round after round, so that a drift of the
// machine touches all alike. It returns their median rates, in units a second.
func race(b *testing.B, ways ...way) []float64 {
	rates := make([][]float64, len(ways))
	for range *rounds {
		for i, w := range ways {
			began := time.Now()
			// A data set may have a broken problem or two. More would make the time meaningless.
			if right := w.run(); right < w.units-w.units/50 {
				b.Fatalf("%s: only %d of %d came out right", w.name, right, w.units)
			}
			rates[i] = append(rates[i], float64(w.units)/time.Since(began).Seconds())
		}
	}
	medians := make([]float64, len(ways))
	for i, w := range ways {
		medians[i] = quantile(rates[i], 0.5)
		b.ReportMetric(medians[i], w.name+"/s")
	}
	b.ReportMetric(0, "ns/op")
	return medians
}

func quantile(values []float64, q float64) float64 {
	return slices.Sorted(slices.Values(values))[int(q*float64(len(values)-1)+0.5)]
}

func reportRatio(b *testing.B, of, to string, ratio float64) {
	b.ReportMetric(ratio, fmt.Sprintf("%s÷%s", of, to))
}
