package main

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	goredis "github.com/redis/go-redis/v9"

	"example.com/kiln/client/redis"
	"example.com/kiln/cmd/kiln/internal/exit"
	"example.com/kiln/cmd/kiln/kilntest"
	"example.com/kiln/jobs"
)

func TestUpKeepsItsTokenAndDataAndItsDirectoryToItself(t *testing.T) {
	t.Parallel()
	stack := kilntest.Up(t, "--slots", "0")
	if info, err := os.Stat(filepath.Join(stack.Dir, "env")); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("env is %v, %v", info, err)
	}
	for _, name := range []string{"KILN_URL", "KILN_TOKEN", "KILN_DATABASE_URL", "KILN_REDIS_URL", "KILN_WEBHOOK_SECRET"} {
		// The file must read the same to a shell and to a program that splits at "=".
		sourced, err := exec.Command("sh", "-c", `. "$0"/env; printf %s "$`+name+`"`, stack.Dir).Output()
		if err != nil || len(sourced) == 0 || string(sourced) != stack.Vars[name] {
			t.Errorf("%s is %q, and to a shell %q, %v", name, stack.Vars[name], sourced, err)
		}
	}
	job, err := stack.Client.Submit(t.Context(), jobs.Job{Command: []string{"true"}})
	if err != nil {
		t.Fatal(err)
	}

	taken := strings.TrimPrefix(stack.Vars["KILN_URL"], "http://")
	up := func(dir string) kilntest.Output {
		return kilntest.Command{Args: []string{"up", "--slots", "0", "--data-dir", dir, "--listen", taken}}.Run(t)
	}
	expectOneSentence(t, up(stack.Dir), "another kiln is using the data directory "+stack.Dir)
	expectOneSentence(t, up(kilntest.TempDir(t)), taken+" is already in use")
	if _, err := os.Stat(filepath.Join(stack.Dir, "env")); err != nil {
		t.Errorf("after a second start: %v", err)
	}

	before := stack.Vars
	if output := expect(t, stack.Stop(), 0); strings.Contains(output.Stdout+output.Stderr, before["KILN_TOKEN"]) {
		t.Error("the token is in the log")
	}
	stack.Restart()
	if diff := cmp.Diff(before, stack.Vars); diff != "" {
		t.Error(diff)
	}
	job, err = stack.Client.Job(t.Context(), job.ID)
	if err != nil || job.State != jobs.StateQueued {
		t.Errorf("got %+v, %v", job, err)
	}
}

func TestUpLowersItsTenantsFloorOnlyWhileItUsesDocker(t *testing.T) {
	t.Parallel()
	stack := kilntest.Up(t, "--slots", "0", "--backend", "docker")
	floor := func() jobs.Isolation {
		return parseLines[struct{ Isolation jobs.Isolation }](t, expect(t, stack.Command("tenant", "list", "--json").Run(t), 0).Stdout)[0].Isolation
	}
	lowered := floor()
	stack.Stop()
	stack.Command("up", "--slots", "0", "--data-dir", stack.Dir, "--listen", "127.0.0.1:0").Start(t).AwaitLog("ready")
	if raised := floor(); lowered != jobs.IsolationDocker || raised != jobs.IsolationGVisor {
		t.Errorf("the floor was %s, and then %s", lowered, raised)
	}
}

func TestARunOutlastsAKilledServerAndNothingIsLeft(t *testing.T) {
	t.Parallel()
	url, next := receiveHooks(t)
	stack := kilntest.Up(t, "--slots", "1", "--egress-allow", "127.0.0.1")
	stdoutOf(t, stack.Command("tenant", "update", "default", "--network-allow", "127.0.0.1"))
	// The second job runs until it is answered, and only its second attempt is.
	blocked := fmt.Sprintf(`{"command":["curl","-fsS",%q],"network":{"allow":["127.0.0.1"]},"limits":{"wall_seconds":600}}`, url)
	run := stack.Command("run", "-").WithStdin(`{"command":["true"]}` + "\n" + blocked).Start(t)
	kilntest.Eventually(t, "the first result is printed", func() bool { return run.Stdout() != "" || run.Exited() })
	next()
	traces := stack.Traces()
	stack.Kill()
	stack.Restart()
	next().answer <- http.StatusOK

	if got := outcomes(parseLines[jobs.Result](t, expect(t, run.Wait(), 0).Stdout)); !cmp.Equal(got, []string{"ok", "ok"}) {
		t.Errorf("got %s", got)
	}
	expect(t, stack.Stop(), 0)
	expectNothingLeft(t, traces, stack.StateDir)
}

func TestThePartsApart(t *testing.T) {
	t.Parallel()
	kilntest.NeedSandboxes(t)
	stack := kilntest.Up(t, "--slots", "0")
	expect(t, stack.Command("migrate").Run(t), 0)
	server := stack.Command("serve", "--listen", "127.0.0.1:0").Start(t)
	worker := stack.Command("worker", "--slots", "1").Start(t)
	server.AwaitLog("ready")
	worker.AwaitLog("ready")
	_, url, _ := strings.Cut(server.Stderr(), "url=")
	url = strings.Fields(url)[0]

	t.Run("tenants and keys", func(t *testing.T) {
		expect(t, stack.Command("tenant", "create", "acme", "--max-pids", "64").Run(t), 0)
		expect(t, stack.Command("tenant", "create", "acme").Run(t), exit.CodeBadInput, "acme")
		update := stack.Command("tenant", "update", "acme", "--max-queued", "5")
		update.Env = append(update.Env, "KILN_MAX_PIDS=4096") // As on a server's host.
		expect(t, update.Run(t), 0)
		expect(t, stack.Command("key", "create", "--tenant", "nobody").Run(t), exit.CodeBadInput, "nobody")
		key := parseLines[struct{ ID, Token string }](t, expect(t, stack.Command("key", "create", "--tenant", "acme", "--json").Run(t), 0).Stdout)[0]
		run := stack.Command("run", "--url", url, "--token", key.Token, "--retry-for", "1ms", "-")

		expect(t, run.WithStdin(`{"command":["true"]}`).Run(t), 0)
		expect(t, run.WithStdin(`{"command":["true"],"limits":{"pids":65}}`).Run(t), exit.CodeBadInput, "maximum of 64")
		if output := run.WithStdin(strings.Repeat(sleeper, 6)).Run(t); output.Code == 0 || output.Stdout != "" {
			t.Errorf("a batch over the cap gave %+v", output)
		}
		if list := stack.Command("tenant", "list").Run(t).Stdout; !strings.Contains(list, "acme") {
			t.Errorf("the tenants are:\n%s", list)
		}
		if list := stack.Command("key", "list", "--tenant", "acme").Run(t).Stdout; !strings.Contains(list, key.ID) || strings.Contains(list, key.Token) {
			t.Errorf("the keys are:\n%s", list)
		}
		expect(t, stack.Command("key", "revoke", key.ID).Run(t), 0)
		expect(t, stack.Command("status", "--url", url, "--token", key.Token).Run(t), exit.CodeFailure, "key")
	})

	t.Run("producers in Redis", func(t *testing.T) {
		options, err := goredis.ParseURL(stack.Vars["KILN_REDIS_URL"])
		if err != nil {
			t.Fatal(err)
		}
		connection := goredis.NewClient(options)
		defer connection.Close()
		producer := redis.NewProducer(connection)

		var problem *jobs.Problem
		_, err = producer.Submit(t.Context(), redis.Submission{Batch: jobs.Batch{Jobs: []jobs.Job{{Language: "python"}}}})
		if !errors.As(err, &problem) || problem.Field != "jobs[0].code" {
			t.Errorf("got %v", err)
		}
		batch, err := producer.Submit(t.Context(), redis.Submission{Batch: jobs.Batch{Jobs: []jobs.Job{{Command: []string{"true"}}}}})
		if err == nil {
			batch, err = stack.Client.WaitBatch(t.Context(), batch.ID)
		}
		if err != nil || batch.Statuses[jobs.StatusOK] != 1 {
			t.Errorf("got %+v, %v", batch, err)
		}
	})

	expect(t, server.Stop(), 0)
	expect(t, worker.Stop(), 0)
}

func TestDoctorStartsASandboxAndSaysWhatIsMissing(t *testing.T) {
	t.Parallel()
	dir := kilntest.TempDir(t)
	if output := expect(t, private(t, dir, "doctor", "--backend", "gvisor").Run(t), 0); !strings.Contains(output.Stdout, "--backend gvisor") {
		t.Errorf("got:\n%s", output.Stdout)
	}
	output := private(t, dir, "doctor", "--backend", "gvisor", "--runsc", "/nonexistent/runsc").Run(t)
	expect(t, output, exit.CodeFailure)
	if !strings.Contains(output.Stdout, "/nonexistent/runsc") {
		t.Errorf("got:\n%s", output.Stdout)
	}
	expectNothingLeft(t, kilntest.Traces{}, dir)
}
