// Package leader elects one worker to run the dispatcher and the maintenance services.
//
// The election only saves work. For a moment there may be two leaders, and all that a leader does must allow for that.
package leader

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/kiln/jobs/queue"
)

const key = "kiln:leader"

var (
	electScript = redis.NewScript(`
		local leader = redis.call("GET", KEYS[1])
		if leader and leader ~= ARGV[1] then return 0 end
		redis.call("SET", KEYS[1], ARGV[1], "PX", ARGV[2])
		return 1`)
	resignScript = redis.NewScript(`
		if redis.call("GET", KEYS[1]) == ARGV[1] then redis.call("DEL", KEYS[1]) end
		return 0`)
)

// Elect makes node the leader for term, unless another node is the leader. It reports whether node leads.
func Elect(ctx context.Context, conn *queue.Conn, node string, term time.Duration) (bool, error) {
	return electScript.Run(ctx, conn.Redis, []string{key}, node, term.Milliseconds()).Bool()
}

// Resign ends node's term, if it is the leader.
func Resign(ctx context.Context, conn *queue.Conn, node string) error {
	return resignScript.Run(ctx, conn.Redis, []string{key}, node).Err()
}
