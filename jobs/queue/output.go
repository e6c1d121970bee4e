package queue

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/kiln/jobs"
)

// outputLife is how long output stays in Redis after the last call of AppendOutput.
const outputLife = 30 * time.Second

// Attempt names one run of a job, by what its result shows of that.
type Attempt struct {
	JobID, Worker string
	Number        int
}

func (a Attempt) key() string {
	return fmt.Sprintf("kiln:output:%s:%d:%s", a.JobID, a.Number, a.Worker)
}

// Piece is a stretch of one of an attempt's streams.
type Piece struct {
	Stream jobs.EventType
	// Offset counts the bytes before it in its own stream, and Position those in both.
	Offset, Position int
	Data             []byte
}

// End is the position of the piece that follows.
func (p Piece) End() int { return p.Position + len(p.Data) }

// An entry's id is the position at which it ends.
var appendScript = redis.NewScript(`
	local last = redis.call("XREVRANGE", KEYS[1], "+", "-", "COUNT", 1)[1]
	local held = last and string.match(last[1], "%d+") or "0"
	if held == ARGV[2] then
		for i = 3, #ARGV, 4 do
			held = ARGV[i]
			redis.call("XADD", KEYS[1], held .. "-0", "stream", ARGV[i + 1], "offset", ARGV[i + 2], "data", ARGV[i + 3])
		end
	end
	redis.call("PEXPIRE", KEYS[1], ARGV[1])
	return tonumber(held)`)

// AppendOutput adds pieces that follow one another, if Redis holds just the bytes before
// the first. It returns how many it holds, so a writer learns when Redis has lost them.
func (q *Queue) AppendOutput(ctx context.Context, attempt Attempt, pieces []Piece) (held int, err error) {
	args := []any{outputLife.Milliseconds(), 0}
	if len(pieces) > 0 {
		args[1] = pieces[0].Position
	}
	for _, piece := range pieces {
		args = append(args, piece.End(), string(piece.Stream), piece.Offset, piece.Data)
	}
	return appendScript.Run(ctx, q.redis, []string{attempt.key()}, args...).Int()
}

// Output returns a page of the pieces that end after position.
func (q *Queue) Output(ctx context.Context, attempt Attempt, position int) ([]Piece, error) {
	const pagePieces = 64
	entries, err := q.redis.XRangeN(ctx, attempt.key(), strconv.Itoa(position+1), "+", pagePieces).Result()
	if err != nil {
		return nil, err
	}
	pieces := make([]Piece, len(entries))
	for i, entry := range entries {
		var end int
		piece := &pieces[i]
		if _, err := fmt.Sscanf(fmt.Sprintln(entry.ID, entry.Values["stream"], entry.Values["offset"]), "%d-0 %s %d", &end, &piece.Stream, &piece.Offset); err != nil {
			return nil, fmt.Errorf("entry %s of %s: %w", entry.ID, attempt.key(), err)
		}
		data, _ := entry.Values["data"].(string)
		piece.Position, piece.Data = end-len(data), []byte(data)
	}
	return pieces, nil
}
