package queue

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/redis/go-redis/v9"
	"google.golang.org/protobuf/encoding/protowire"

	"example.com/kiln/jobs"
)

// asynq keeps a task's payload for as long as the task: 90 days once it is archived.
// A producer may have put secrets there by mistake, and asynq has no call that drops a payload.
// So this file edits asynq's own record of a task, a protobuf message in the field "msg" of a hash.

const (
	submitPrefix  = "asynq:{" + Submit + "}:"
	taskPrefix    = submitPrefix + "t:"
	archivedKey   = submitPrefix + "archived"
	completedKey  = submitPrefix + "completed"
	payloadNumber = protowire.Number(2)
)

// payloadHook drops the payload from the command with which asynq archives or completes a
// submission. That covers the tasks that no handler saw, such as those of a node that died.
type payloadHook struct{ queue *Queue }

// droppingPayloads returns the queue with payloadHook on the connections of its servers.
func (q *Queue) droppingPayloads() *Queue {
	hooked := *q
	hooked.dial = func() *redis.Client {
		client := q.dial()
		client.AddHook(payloadHook{q})
		return client
	}
	return &hooked
}

func (h payloadHook) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if id, message, ends := endingOf(cmd); ends {
			args := cmd.Args()
			// If the result cannot be read, the task counts as one that has none.
			result, _ := h.queue.redis.HGet(ctx, taskPrefix+id, "result").Bytes()
			args[message] = endedMessage(args[message].([]byte), result)
		}
		return next(ctx, cmd)
	}
}

func (payloadHook) DialHook(next redis.DialHook) redis.DialHook { return next }

func (payloadHook) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

// endingOf knows the scripts that end a task by their keys. It returns the task's id, and which argument is its message.
func endingOf(cmd redis.Cmder) (id string, message int, ends bool) {
	args := cmd.Args()
	if !strings.HasPrefix(cmd.Name(), "eval") || len(args) < 3 {
		return "", 0, false
	}
	keyCount, _ := args[2].(int)
	keys, values := args[3:3+keyCount], args[3+keyCount:]
	for _, key := range keys {
		ends = ends || key == archivedKey || key == completedKey
	}
	for i, value := range values {
		if _, isMessage := value.([]byte); ends && isMessage {
			id, _ = values[0].(string)
			return id, 3 + keyCount + i, true
		}
	}
	return "", 0, false
}

// endedMessage returns the message of a task that has ended with result. It keeps the payload
// only if running the task again may help, and nothing in the payload looks like a secret.
func endedMessage(message, result []byte) []byte {
	rest, payload := cutPayload(message)
	var refusal jobs.Problem
	_ = json.Unmarshal(result, &refusal) // Any other result leaves the status at 0.
	worthRunning := len(result) == 0 || refusal.Status == http.StatusTooManyRequests || refusal.Status == http.StatusInternalServerError
	if worthRunning && !mayHoldSecrets(payload) {
		return message
	}
	return rest
}

// cutPayload returns a task's message without its payload, and the payload.
func cutPayload(message []byte) (rest, payload []byte) {
	for len(message) > 0 {
		number, kind, size := protowire.ConsumeField(message)
		if size < 0 {
			return append(rest, message...), payload
		}
		if number == payloadNumber && kind == protowire.BytesType {
			_, _, tagSize := protowire.ConsumeTag(message)
			payload, _ = protowire.ConsumeBytes(message[tagSize:])
		} else {
			rest = append(rest, message[:size]...)
		}
		message = message[size:]
	}
	return rest, payload
}

// mayHoldSecrets is false only for a JSON object that has no API key, and no name with "secret" in it.
func mayHoldSecrets(payload []byte) bool {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(payload), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if decoder.PeekKind() != '{' {
		return true
	}
	for {
		token, err := decoder.ReadToken()
		if err != nil {
			return !errors.Is(err, io.EOF)
		}
		if token.Kind() != '"' {
			continue
		}
		text := token.String()
		within, position := decoder.StackIndex(decoder.StackDepth())
		isName := within == '{' && position%2 == 1
		if isName && strings.Contains(strings.ToLower(text), "secret") || !isName && strings.HasPrefix(text, "kiln_") {
			return true
		}
	}
}

// replaceScript replaces a task's message, unless the task has been run again or deleted since it was read.
var replaceScript = redis.NewScript(`
	if redis.call("ZSCORE", KEYS[1], ARGV[1]) == ARGV[2] then redis.call("HSET", KEYS[2], "msg", ARGV[3]) end
	return 0`)

// dropEndedPayloads does what payloadHook does, for the tasks that an operator or an earlier kiln has ended.
func (q *Queue) dropEndedPayloads(ctx context.Context) error {
	for _, set := range []string{archivedKey, completedKey} {
		members := q.redis.ZScan(ctx, set, 0, "", 0).Iterator()
		for members.Next(ctx) {
			id := members.Val()
			if !members.Next(ctx) {
				break
			}
			if err := q.dropPayload(ctx, set, id, members.Val()); err != nil {
				return err
			}
		}
		if err := members.Err(); err != nil {
			return err
		}
	}
	return nil
}

func (q *Queue) dropPayload(ctx context.Context, set, id, score string) error {
	fields, err := q.redis.HMGet(ctx, taskPrefix+id, "msg", "result").Result()
	if err != nil {
		return err
	}
	message, _ := fields[0].(string)
	result, _ := fields[1].(string)
	ended := endedMessage([]byte(message), []byte(result))
	if len(ended) == len(message) {
		return nil
	}
	return replaceScript.Run(ctx, q.redis, []string{set, taskPrefix + id}, id, score, ended).Err()
}
