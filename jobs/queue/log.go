package queue

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
)

var silenceRedis sync.Once

// go-redis and asynq log every failed try of an outage. kiln reports an outage once, so these
// loggers lower most of their messages to the debug level.
type (
	redisLog struct{}
	asynqLog struct{ log *slog.Logger }
)

func (redisLog) Printf(ctx context.Context, format string, args ...any) {
	slog.DebugContext(ctx, "go-redis", "message", fmt.Sprintf(format, args...))
}

func (l asynqLog) Debug(args ...any) { l.log.Debug("asynq", "message", fmt.Sprint(args...)) }
func (l asynqLog) Info(args ...any)  { l.Debug(args...) }
func (l asynqLog) Warn(args ...any)  { l.Debug(args...) }
func (l asynqLog) Error(args ...any) { l.log.Warn("asynq", "message", fmt.Sprint(args...)) }
func (l asynqLog) Fatal(args ...any) { l.Error(args...) }
