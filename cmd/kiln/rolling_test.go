package main

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"example.com/kiln/client"
	"example.com/kiln/cmd/kiln/kilntest"
	"example.com/kiln/internal/sleep"
	"example.com/kiln/jobs"
	"example.com/kiln/store/local"
	"example.com/kiln/store/storetest"
	"example.com/kiln/store/storetest/porttest"
)

var previous = flag.String("previous", "", "the `directory` with an earlier release's programs, for the tests of upgrading from it")

// fleet is a Postgres and a Redis, with nodes that a test starts one by one behind a load balancer.
type fleet struct {
	t     *testing.T
	owner string
	env   []string
	token string
	// url is the balancer's. It tries each request once, on the first API node that was ready when last asked.
	url   string
	nodes []string
}

// programs is the directory of a kiln's programs. It is empty for this tree's.
type programs string

func newFleet(t *testing.T, first programs) *fleet {
	kilntest.NeedSandboxes(t)
	dir := kilntest.TempDir(t)
	stack := must(local.Start(t.Context(), filepath.Join(dir, "data")))
	t.Cleanup(func() { must(0, stack.Close()) })
	f := &fleet{t: t, owner: stack.Postgres.OwnerURL(), env: []string{
		"KILN_DATABASE_URL=" + stack.Postgres.URL(), "KILN_REDIS_URL=" + stack.Redis.URL(), "KILN_GVISOR_DIR=" + filepath.Join(dir, "state"),
	}}
	f.migrate(first)
	f.token = strings.TrimSpace(stdoutOf(t, f.command(first, "key", "create")))
	for range 2 {
		f.nodes = append(f.nodes, fmt.Sprint("127.0.0.1:", porttest.Reserve(t)))
	}
	f.balance()
	return f
}

func (f *fleet) command(of programs, args ...string) kilntest.Command {
	command := kilntest.Command{Args: args, Env: f.env}
	if of != "" {
		command.Program = filepath.Join(string(of), "kiln")
		command.Env = append([]string{"KILN_IMAGE_DIR=" + filepath.Join(string(of), "images")}, f.env...)
	}
	return command
}

func (f *fleet) migrate(to programs) {
	stdoutOf(f.t, f.command(to, "migrate", "--role", local.Role, "--database-url", f.owner))
}

func (f *fleet) start(of programs, args ...string) *kilntest.Process {
	node := f.command(of, args...).Start(f.t)
	node.AwaitLog("ready")
	return node
}

func (f *fleet) balance() {
	transport := &http.Transport{MaxIdleConnsPerHost: 16}
	var target atomic.Value
	target.Store(f.nodes[0])
	var checking sync.WaitGroup
	checking.Go(func() {
		for sleep.For(f.t.Context(), 50*time.Millisecond) {
			for _, node := range f.nodes {
				response, err := (&http.Client{Transport: transport}).Get("http://" + node + "/readyz")
				if err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK {
					target.Store(node)
					break
				}
			}
		}
	})
	balancer := httptest.NewServer(&httputil.ReverseProxy{Transport: transport, Rewrite: func(request *httputil.ProxyRequest) {
		request.SetURL(&url.URL{Scheme: "http", Host: target.Load().(string)})
	}})
	f.t.Cleanup(func() { checking.Wait(); balancer.Close(); transport.CloseIdleConnections() })
	f.url = balancer.URL
}

// load has callers run jobs until stop is called, which checks that each job ran once and got its right result.
// progress returns once some more have finished.
func (f *fleet) load(retryFor time.Duration) (progress, stop func()) {
	kiln := must(client.New(client.Config{URL: f.url, Token: f.token, RetryFor: retryFor}))
	var submitted, finished atomic.Int64
	var callers sync.WaitGroup
	calling, stopCalling := context.WithCancel(f.t.Context())
	for range 4 {
		callers.Go(func() {
			for calling.Err() == nil {
				number := fmt.Sprint(submitted.Add(1))
				result, err := kiln.Run(f.t.Context(), jobs.Job{Command: []string{"echo", number}, ExpectedStdout: jobs.Text(number)})
				if err != nil || result.Verdict != jobs.VerdictPassed || result.Attempts != 1 {
					f.t.Errorf("job %s: %v, %+v", number, err, result)
					return
				}
				finished.Add(1)
			}
		})
	}
	f.t.Cleanup(func() { callers.Wait(); kiln.Close() })
	progress = func() {
		goal := finished.Load() + 20
		kilntest.Eventually(f.t, "jobs finish", func() bool { return finished.Load() >= goal || f.t.Failed() })
	}
	return progress, func() {
		stopCalling()
		callers.Wait()
		var stored int64
		must(0, storetest.Connect(f.t, f.owner).QueryRow(f.t.Context(), "select count(*) from job_results").Scan(&stored))
		if f.t.Logf("%d jobs ran", stored); stored != submitted.Load() {
			f.t.Errorf("%d jobs were submitted", submitted.Load())
		}
	}
}

// addToEveryTable stands in for the next release's migration, which only adds.
func (f *fleet) addToEveryTable() {
	ctx, owner := f.t.Context(), storetest.Connect(f.t, f.owner)
	rows := must(owner.Query(ctx, "select tablename from pg_tables where schemaname = current_schema()"))
	for _, table := range must(pgx.CollectRows(rows, pgx.RowTo[string])) {
		kilntest.Eventually(f.t, table+" is altered", func() bool {
			_, err := owner.Exec(ctx, "set local lock_timeout = '200ms'; alter table "+table+" add column from_the_next_release integer not null default 0")
			return err == nil
		})
	}
	must(owner.Exec(ctx, "insert into schema_versions (version_id, is_applied) values (9999, true)"))
}

// With -previous the old nodes are that release's. Otherwise all are this tree's, and the schema is made newer than they know.
func TestNodesAreReplacedUnderLoadAndNoRequestFails(t *testing.T) {
	old := programs(*previous)
	f := newFleet(t, old)
	if help := stdoutOf(t, f.command(old, "serve", "--help")); !strings.Contains(help, "--shutdown-delay") {
		t.Skip("the earlier release is from before rolling upgrades")
	}
	oldAPI := f.start(old, "serve", "--listen", f.nodes[0], "--shutdown-delay", "5s")
	oldWorker := f.start(old, "worker", "--slots", "1")
	const noRetries = -1
	progress, stop := f.load(noRetries)
	progress()

	if f.migrate(""); old == "" {
		f.addToEveryTable()
	}
	progress()
	f.start("", "worker", "--slots", "1")
	progress()
	oldWorker.Stop()
	progress()
	f.start("", "serve", "--listen", f.nodes[1])
	if stopped := oldAPI.Stop(); stopped.Code != 0 {
		t.Errorf("the old API node ended with %+v", stopped)
	}
	progress()
	stop()
}

func TestAFleetIsStoppedUpgradedAndStartedWhileItsCallersWait(t *testing.T) {
	old := programs(*previous)
	if old == "" {
		t.Skip("it needs an earlier release: run `make test-upgrade`")
	}
	f := newFleet(t, old)
	oldAPI, oldWorker := f.start(old, "serve", "--listen", f.nodes[0]), f.start(old, "worker", "--slots", "1")
	progress, stop := f.load(kilntest.Timeout)
	progress()
	oldWorker.Stop()
	oldAPI.Stop()
	f.migrate("")
	f.start("", "serve", "--listen", f.nodes[0])
	f.start("", "worker", "--slots", "1")
	progress()
	stop()
}
