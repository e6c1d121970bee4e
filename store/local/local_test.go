package local_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"example.com/kiln/store/local"
	"example.com/kiln/store/storetest"
)

// ownerVariable makes the test program a stand-in for kiln: it starts a stack in that directory and waits to be killed.
const ownerVariable = "LOCAL_TEST_OWNER"

func TestMain(m *testing.M) {
	if dir := os.Getenv(ownerVariable); dir != "" {
		stack := must(local.Start(context.Background(), dir))
		fmt.Println(stack.Postgres.OwnerURL(), stack.Postgres.Socket(), stack.Redis.Socket())
		must(io.ReadAll(os.Stdin))
		return
	}
	storetest.Main(m)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func run(ctx context.Context, url, sql string) error {
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, sql)
	return err
}

func listening(socket string) bool {
	conn, err := net.Dial("unix", socket)
	return err == nil && conn.Close() == nil
}

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("it never happened that " + what)
		}
	}
}

func TestServersDieWithTheirOwnerAndComeBackWithTheirData(t *testing.T) {
	storetest.Require(t)
	ctx := t.Context()
	// Too long for a socket, odd, and beneath a directory that Postgres's user may not enter.
	private := filepath.Join(t.TempDir(), "private")
	must(0, os.Mkdir(private, 0o700))
	dir := filepath.Join(private, strings.Repeat("long name, 100% ", 8))

	owner := exec.Command(os.Args[0])
	owner.Env, owner.Stderr = append(os.Environ(), ownerVariable+"="+dir), os.Stderr
	defer must(owner.StdinPipe()).Close()
	output := bufio.NewReader(must(owner.StdoutPipe()))
	must(0, owner.Start())
	var url, postgres, redis string
	must(fmt.Fscanln(output, &url, &postgres, &redis))
	must(0, run(ctx, url, "create table kept ()"))
	if _, err := local.Start(ctx, dir); err == nil || !strings.Contains(err.Error(), "another kiln is using") {
		t.Errorf("a second start: %v", err)
	}

	must(0, owner.Process.Kill())
	_ = owner.Wait()
	eventually(t, "both servers ended", func() bool { return !listening(postgres) && !listening(redis) })
	stack := must(local.Start(ctx, dir))
	defer stack.Close()
	must(0, run(ctx, url, "select from kept"))

	crashed := []int{stack.Postgres.PID(), stack.Redis.PID()}
	for _, pid := range crashed {
		must(0, syscall.Kill(pid, syscall.SIGKILL))
	}
	eventually(t, "both servers came back", func() bool {
		return stack.Postgres.PID() != crashed[0] && stack.Redis.PID() != crashed[1] && listening(redis) && run(ctx, url, "select from kept") == nil
	})
}
