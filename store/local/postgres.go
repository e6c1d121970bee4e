package local

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/jackc/pgx/v5"
)

const (
	// Role is the role that kiln runs as. It owns nothing, so it cannot change the audit log.
	Role = "kiln"
	// OwnerRole owns the schema, and is used only to migrate.
	OwnerRole = "kiln_owner"

	database   = "kiln"
	socketName = ".s.PGSQL.5432"
	// inheritedDir is how Postgres names its directory. As root we must run it as
	// another user, who may have no right to walk the real path.
	inheritedDir = "/proc/self/fd/3"
)

// Durability is left at Postgres's defaults: a commit is on disk before it is acknowledged.
var postgresSettings = []string{
	"listen_addresses=", "unix_socket_directories=" + inheritedDir, "max_connections=200",
	"shared_buffers=256MB", "max_wal_size=2GB", "log_checkpoints=off",
	// The queue's dead rows slow every look at it, so they are cleared often.
	"autovacuum_naptime=10s",
	// These stay in the data directory, so that a crash leaves nothing elsewhere.
	"dynamic_shared_memory_type=mmap", "max_parallel_workers_per_gather=0",
}

// Postgres is a private Postgres server with a database for kiln.
type Postgres struct {
	server
	bin     string
	account *syscall.Credential
	handle  *os.File
}

// FindPostgres returns the directory of the newest Postgres server installed.
func FindPostgres() (string, error) {
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb") // The pattern is well formed.
	version := func(path string) int {
		number, _ := strconv.Atoi(filepath.Base(filepath.Dir(filepath.Dir(path)))) // Others sort first.
		return number
	}
	if len(found) > 0 {
		return filepath.Dir(slices.MaxFunc(found, func(a, b string) int { return cmp.Compare(version(a), version(b)) })), nil
	}
	path, err := exec.LookPath("initdb")
	if err != nil {
		return "", errors.New("the Postgres server is not installed: run `apt-get install postgresql`")
	}
	path, err = filepath.EvalSymlinks(path)
	return filepath.Dir(path), err
}

// StartPostgres starts a Postgres that keeps its files in dir.
func StartPostgres(ctx context.Context, dir string) (_ *Postgres, err error) {
	p := &Postgres{server: server{name: "Postgres", clean: syscall.SIGINT, abrupt: syscall.SIGQUIT}}
	p.command, p.ping = p.prepare, p.tryConnect
	if p.bin, err = postgresFor(dir); err != nil {
		return nil, err
	}
	if err := p.makeDir(dir); err != nil {
		return nil, err
	}
	if p.handle, err = os.Open(p.dir); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, p.Close())
		}
	}()
	if os.Geteuid() == 0 {
		if p.account, err = unprivilegedAccount(); err != nil {
			return nil, err
		}
		if err := p.handle.Chown(int(p.account.Uid), int(p.account.Gid)); err != nil {
			return nil, err
		}
	}
	if err := p.Start(ctx); err != nil {
		return nil, err
	}
	return p, p.createDatabase(ctx)
}

// URL returns the address of kiln's database for Role.
func (p *Postgres) URL() string { return p.URLFor(Role, database) }

// OwnerURL returns the address of kiln's database for OwnerRole.
func (p *Postgres) OwnerURL() string { return p.URLFor(OwnerRole, database) }

// URLFor returns the address of any database on the server. A shell takes it unquoted.
func (p *Postgres) URLFor(role, database string) string {
	return "postgres://" + role + "@:5432/" + database + "?host=" + p.sockets
}

// Socket returns the path of the server's socket.
func (p *Postgres) Socket() string { return p.sockets + "/" + socketName }

// Close stops the server for good.
func (p *Postgres) Close() error { return errors.Join(p.server.Close(), p.handle.Close()) }

// postgresFor prefers the version that made dir, since no other can read it.
func postgresFor(dir string) (string, error) {
	if version, err := os.ReadFile(filepath.Join(dir, "data", "PG_VERSION")); err == nil {
		bin := filepath.Join("/usr/lib/postgresql", strings.TrimSpace(string(version)), "bin")
		if _, err := os.Stat(filepath.Join(bin, "postgres")); err == nil {
			return bin, nil
		}
	}
	return FindPostgres()
}

func unprivilegedAccount() (*syscall.Credential, error) {
	account, err := user.Lookup("postgres")
	if err != nil {
		if account, err = user.Lookup("nobody"); err != nil {
			return nil, errors.New("no user postgres or nobody exists, and Postgres does not run as root")
		}
	}
	uid, uidErr := strconv.ParseUint(account.Uid, 10, 32)
	gid, gidErr := strconv.ParseUint(account.Gid, 10, 32)
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, errors.Join(uidErr, gidErr)
}

func (p *Postgres) program(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(p.bin, name), args...) //nolint:noctx // It outlives the call that starts it.
	cmd.Dir, cmd.Env = "/", []string{"LC_ALL=C", "TZ=UTC", "PATH=" + os.Getenv("PATH")}
	cmd.ExtraFiles = []*os.File{p.handle}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: p.account}
	return cmd
}

func (p *Postgres) prepare(ctx context.Context) (*exec.Cmd, error) {
	if _, err := os.Stat(filepath.Join(p.dir, "data")); err != nil {
		if err := p.initialize(ctx); err != nil {
			return nil, err
		}
	}
	// After a crash these name a process id that another program may have by now.
	for _, stale := range []string{"data/postmaster.pid", socketName + ".lock"} {
		if err := os.RemoveAll(filepath.Join(p.dir, stale)); err != nil {
			return nil, err
		}
	}
	args := []string{"-D", inheritedDir + "/data"}
	for _, setting := range postgresSettings {
		args = append(args, "-c", setting)
	}
	// lz4 is several times cheaper than the default, but not in every build.
	if options, err := p.program("pg_config", "--configure").Output(); err == nil && bytes.Contains(options, []byte("--with-lz4")) {
		args = append(args, "-c", "default_toast_compression=lz4")
	}
	return p.program("postgres", args...), nil
}

// initialize makes the cluster under another name first, so that one cut short is never used.
func (p *Postgres) initialize(ctx context.Context) error {
	unfinished, _ := filepath.Glob(filepath.Join(p.sockets, "new-*")) // The path is plain.
	for _, dir := range unfinished {
		_ = os.RemoveAll(dir) // If this fails, the directory only wastes space.
	}
	name := "new-" + strconv.Itoa(os.Getpid())
	var output bytes.Buffer
	cmd := p.program("initdb", "-D", inheritedDir+"/"+name, "--username", OwnerRole, "--auth", "trust", "--encoding", "UTF8", "--locale", "C")
	cmd.Stderr = &output
	running, err := spawn(cmd, syscall.SIGKILL)
	if err != nil {
		return err
	}
	select {
	case <-running.exited:
	case <-ctx.Done():
		running.end(syscall.SIGTERM)
		return ctx.Err()
	}
	if !cmd.ProcessState.Success() {
		return fmt.Errorf("initdb: %s", bytes.TrimSpace(output.Bytes()))
	}
	if err := os.Rename(filepath.Join(p.dir, name), filepath.Join(p.dir, "data")); err != nil {
		return err
	}
	return p.handle.Sync()
}

func (p *Postgres) tryConnect(ctx context.Context) error {
	conn, err := pgx.Connect(ctx, p.URLFor(OwnerRole, "postgres"))
	if err != nil {
		return err
	}
	return conn.Close(ctx)
}

func (p *Postgres) createDatabase(ctx context.Context) error {
	conn, err := pgx.Connect(ctx, p.URLFor(OwnerRole, "postgres"))
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	var hasRole, hasDatabase bool
	err = conn.QueryRow(ctx, `select exists (select from pg_roles where rolname = $1), exists (select from pg_database where datname = $2)`,
		Role, database).Scan(&hasRole, &hasDatabase)
	if err == nil && !hasRole {
		_, err = conn.Exec(ctx, "create role "+Role+" login")
	}
	if err == nil && !hasDatabase {
		_, err = conn.Exec(ctx, "create database "+database)
	}
	if err != nil {
		return fmt.Errorf("create kiln's database: %w", err)
	}
	return nil
}
