package chaos

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"example.com/kiln/client"
	"example.com/kiln/cmd/kiln/kilntest"
	"example.com/kiln/jobs"
	"example.com/kiln/sandbox/container"
	"example.com/kiln/sandbox/image/registry/registrytest"
	"example.com/kiln/store"
	"example.com/kiln/store/bucket/buckettest"
	"example.com/kiln/store/local"
	"example.com/kiln/store/storetest"
	"example.com/kiln/store/storetest/porttest"
)

// cluster is an API and two workers, each a real process with links of its own to a real Postgres and Redis.
// They pull from a registry, and with -bucket they share an S3 server.
type cluster struct {
	t          testing.TB
	stack      *local.Stack
	api        *node
	workers    []*node
	url, token string
	bucket     *buckettest.Server
	registry   *registrytest.Registry
	// sandboxDir is where the workers keep their sandboxes, and diskDir their disks and paused sandboxes.
	// traces are those of the workers that were killed or stopped.
	sandboxDir, diskDir, snapshotDir string
	traces                           []kilntest.Traces
	// othersState is what lay in the container backend's directory, which is the whole host's, before the workers started.
	othersState []string
}

type node struct {
	*kilntest.Process
	command kilntest.Command
	links   []*link
	// earlierLogs are those of the processes that it has replaced.
	earlierLogs string
}

func (n *node) start(t testing.TB) {
	n.Process = n.command.Start(t)
	n.AwaitLog("ready")
}

func newCluster(t testing.TB, workerFlags ...string) *cluster {
	storetest.Require(t)
	kilntest.NeedSandboxes(t)
	ctx, dir := t.Context(), kilntest.TempDir(t)
	c := &cluster{t: t, stack: must(local.Start(ctx, filepath.Join(dir, "data"))), sandboxDir: filepath.Join(dir, "sandboxes")}
	c.diskDir, c.snapshotDir = filepath.Join(dir, "disks"), filepath.Join(dir, "snapshots")
	c.othersState = kilntest.LeftIn(t, container.DefaultStateDir)
	t.Cleanup(func() { check(c.stack.Close()) })
	check(store.Migrate(ctx, c.stack.Postgres.OwnerURL(), store.MigrateOptions{Role: local.Role}))
	db := must(store.Open(ctx, c.stack.Postgres.URL()))
	defer db.Close()
	_, token, err := db.CreateKey(ctx, must(db.Tenant(ctx, store.DefaultTenant)).ID, "chaos", []store.Scope{store.ScopeAdmin})
	check(err)
	c.registry = registrytest.Start(t, true)
	env := []string{"KILN_REGISTRY_ALLOW=" + c.registry.Host, "SSL_CERT_FILE=" + c.registry.CertFile}
	if *withBucket {
		c.bucket = buckettest.Start(t)
		env = append(append(env, c.bucket.Env...), "KILN_BUCKET="+c.bucket.URL)
	}

	newNode := func(args ...string) *node {
		sockets := must(os.MkdirTemp(dir, "links"))
		n := &node{
			links: []*link{newLink(t, sockets+"/.s.PGSQL.5432", c.stack.Postgres.Socket()), newLink(t, sockets+"/redis", c.stack.Redis.Socket())},
			command: kilntest.Command{Args: args, Env: append([]string{
				"KILN_DATABASE_URL=postgres://kiln@:5432/kiln?host=" + sockets, "KILN_REDIS_URL=unix://" + sockets + "/redis",
				"KILN_IMAGE_DIR=" + kilntest.ImageDir(t),
			}, env...)},
		}
		n.start(t)
		return n
	}
	address := fmt.Sprint("127.0.0.1:", porttest.Reserve(t))
	c.api, c.url, c.token = newNode("serve", "--listen", address), "http://"+address, token
	lowerFloor := kilntest.Command{Args: []string{"tenant", "update", store.DefaultTenant, "--isolation", string(jobs.IsolationOf(*backend))}, Env: c.api.command.Env}
	if output := lowerFloor.Run(t); output.Code != 0 {
		t.Fatal(output.Stderr)
	}
	for range 2 {
		args := []string{"worker", "--backend", *backend, "--slots", fmt.Sprint(*slots), "--drain", "200ms", "--gvisor-dir", c.sandboxDir, "--disk-dir", c.diskDir, "--snapshot-dir", c.snapshotDir}
		c.workers = append(c.workers, newNode(append(args, workerFlags...)...))
	}
	return c
}

func (c *cluster) client() *client.Client {
	api := must(client.New(client.Config{URL: c.url, Token: c.token, RetryFor: kilntest.Timeout}))
	c.t.Cleanup(api.Close)
	return api
}

func (c *cluster) nodes() []*node { return append([]*node{c.api}, c.workers...) }
