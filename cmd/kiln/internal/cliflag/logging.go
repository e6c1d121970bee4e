package cliflag

import (
	"log/slog"

	"github.com/spf13/pflag"

	"example.com/kiln/cmd/kiln/internal/term"
)

// Logging is the flags that set up a command's log.
type Logging struct{ level, format string }

// AddFlags adds the flags, with level as the default level.
func (l *Logging) AddFlags(flags *pflag.FlagSet, level string) {
	flags.Var(OneOf(&l.level, level, "debug", "info", "warn", "error"), "log-level", "debug, info, warn or error")
	flags.Var(OneOf(&l.format, "text", "text", "json"), "log-format", "text or json")
}

// Logger returns a logger that writes to the terminal's stderr.
func (l *Logging) Logger(terminal *term.Terminal) *slog.Logger {
	var level slog.Level
	_ = level.UnmarshalText([]byte(l.level)) // The flag takes only valid levels.
	return l.loggerAt(terminal, level)
}

// ProgressLogger returns the logger for slow work, such as building an image. It
// logs info even at the level warn, so that a quiet command does not seem to hang.
func (l *Logging) ProgressLogger(terminal *term.Terminal) *slog.Logger {
	if l.level == "warn" {
		return l.loggerAt(terminal, slog.LevelInfo)
	}
	return l.Logger(terminal)
}

func (l *Logging) loggerAt(terminal *term.Terminal, level slog.Level) *slog.Logger {
	options := &slog.HandlerOptions{Level: level}
	if l.format == "json" {
		return slog.New(slog.NewJSONHandler(terminal.LogWriter(), options))
	}
	return slog.New(slog.NewTextHandler(terminal.LogWriter(), options))
}
