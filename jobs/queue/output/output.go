// Package output passes a running job's output from its worker to the API nodes, through a short-lived Redis stream.
package output

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/kiln/jobs"
	"example.com/kiln/jobs/queue"
)

// lifetime is how long output stays in Redis after the last call of Append.
const lifetime = 30 * time.Second

// Attempt names one run of a job, by the fields of its result.
type Attempt struct {
	JobID, Worker string
	Number        int
}

func (a Attempt) key() string {
	return fmt.Sprintf("kiln:output:%s:%d:%s", a.JobID, a.Number, a.Worker)
}

// Chunk is a stretch of one of an attempt's streams.
type Chunk struct {
	Stream jobs.EventType
	// Offset counts the bytes before it in its own stream, and Position those in both.
	Offset, Position int
	Data             []byte
}

// End is the position of the chunk that follows.
func (c Chunk) End() int { return c.Position + len(c.Data) }

// An entry's id is the position at which it ends.
var appendScript = redis.NewScript(`
	local last = redis.call("XREVRANGE", KEYS[1], "+", "-", "COUNT", 1)[1]
	local stored = last and string.match(last[1], "%d+") or "0"
	if stored == ARGV[2] then
		for i = 3, #ARGV, 4 do
			stored = ARGV[i]
			redis.call("XADD", KEYS[1], stored .. "-0", "stream", ARGV[i + 1], "offset", ARGV[i + 2], "data", ARGV[i + 3])
		end
	end
	redis.call("PEXPIRE", KEYS[1], ARGV[1])
	return tonumber(stored)`)

// Append adds chunks that follow one another, if Redis holds just the bytes before
// the first. It returns how many it holds, so a writer learns when Redis has lost them.
func Append(ctx context.Context, conn *queue.Conn, attempt Attempt, chunks []Chunk) (stored int, err error) {
	args := []any{lifetime.Milliseconds(), 0}
	if len(chunks) > 0 {
		args[1] = chunks[0].Position
	}
	for _, chunk := range chunks {
		args = append(args, chunk.End(), string(chunk.Stream), chunk.Offset, chunk.Data)
	}
	return appendScript.Run(ctx, conn.Redis, []string{attempt.key()}, args...).Int()
}

// Read returns a page of the chunks that end after position.
func Read(ctx context.Context, conn *queue.Conn, attempt Attempt, position int) ([]Chunk, error) {
	const pageChunks = 64
	entries, err := conn.Redis.XRangeN(ctx, attempt.key(), strconv.Itoa(position+1), "+", pageChunks).Result()
	if err != nil {
		return nil, err
	}
	chunks := make([]Chunk, len(entries))
	for i, entry := range entries {
		var end int
		chunk := &chunks[i]
		if _, err := fmt.Sscanf(fmt.Sprintln(entry.ID, entry.Values["stream"], entry.Values["offset"]), "%d-0 %s %d", &end, &chunk.Stream, &chunk.Offset); err != nil {
			return nil, fmt.Errorf("entry %s of %s: %w", entry.ID, attempt.key(), err)
		}
		data, _ := entry.Values["data"].(string)
		chunk.Position, chunk.Data = end-len(data), []byte(data)
	}
	return chunks, nil
}
