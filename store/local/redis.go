package local

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os/exec"
	"syscall"
	"time"
)

// Redis is a private Redis server.
type Redis struct{ server }

// FindRedis returns the path of the Redis server's program.
func FindRedis() (string, error) {
	for _, name := range []string{"redis-server", "valkey-server"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", errors.New("redis-server is not installed: run `apt-get install redis-server`")
}

// StartRedis starts a Redis that keeps its files in dir.
func StartRedis(ctx context.Context, dir string) (*Redis, error) {
	program, err := FindRedis()
	if err != nil {
		return nil, err
	}
	r := &Redis{server{name: "Redis", clean: syscall.SIGTERM, abrupt: syscall.SIGKILL}}
	if err := r.makeDir(dir); err != nil {
		return nil, err
	}
	r.ping = r.tryCommand
	r.command = func(context.Context) (*exec.Cmd, error) {
		cmd := exec.Command(program, //nolint:noctx // It outlives the call that starts it.
			"--port", "0", "--unixsocket", "redis.sock", "--unixsocketperm", "600",
			"--appendonly", "yes", "--appendfsync", "everysec", "--save", "", "--maxmemory-policy", "noeviction",
			"--hz", "3") // Its housekeeping is most of what an idle Redis does.
		// Since version 7, Redis refuses to start in a locale that is not installed.
		cmd.Dir, cmd.Env = r.dir, []string{"LC_ALL=C"}
		return cmd, nil
	}
	if err := r.Start(ctx); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

// Socket returns the path of the server's socket.
func (r *Redis) Socket() string { return r.sockets + "/redis.sock" }

// URL returns the server's address, as KILN_REDIS_URL takes it.
func (r *Redis) URL() string { return "unix://" + r.Socket() }

func (r *Redis) tryCommand(ctx context.Context) error {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", r.Socket())
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(time.Second)); err != nil {
		return err
	}
	// Unlike PING, this is refused in every version while the log is being replayed.
	if _, err := io.WriteString(conn, "DBSIZE\r\n"); err != nil {
		return err
	}
	reply, err := bufio.NewReader(conn).ReadString('\n')
	if err == nil && reply[0] != ':' {
		return fmt.Errorf("not ready: %s", reply)
	}
	return err
}
