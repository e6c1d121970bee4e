// Command redis-producer submits a batch with nothing but a stock asynq client.
// It needs KILN_REDIS_URL and a worker, and no HTTP server.
package main

import (
	"fmt"
	"log"
	"os"
	"time"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"
)

const batch = `{"name": "from redis", "jobs": [
	{"language": "python", "code": "print(6 * 7)", "expected_stdout": "42"}
]}`

func main() {
	if err := submit(); err != nil {
		log.Fatal(err)
	}
}

func submit() error {
	options, err := redis.ParseURL(os.Getenv("KILN_REDIS_URL"))
	if err != nil {
		return fmt.Errorf("KILN_REDIS_URL: %w", err)
	}
	connection := redis.NewClient(options)
	defer connection.Close()

	task, err := asynq.NewClientFromRedisClient(connection).Enqueue(
		asynq.NewTask("kiln:submit", []byte(batch)), asynq.Queue("kiln:submit"), asynq.Retention(time.Hour))

	// The task's result is the admitted batch, or the problem that refused it.
	inspector := asynq.NewInspectorFromRedisClient(connection)
	for err == nil && len(task.Result) == 0 {
		time.Sleep(50 * time.Millisecond)
		task, err = inspector.GetTaskInfo(task.Queue, task.ID)
	}
	if err != nil {
		return err
	}
	fmt.Println(string(task.Result))
	return nil
}
