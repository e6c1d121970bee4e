package main

import (
	"log/slog"

	"github.com/spf13/pflag"
)

type logSettings struct{ level, format string }

func (s *logSettings) addFlags(flags *pflag.FlagSet, level string) {
	flags.Var(oneOf(&s.level, level, "debug", "info", "warn", "error"), "log-level", "debug, info, warn or error")
	flags.Var(oneOf(&s.format, "text", "text", "json"), "log-format", "text or json")
}

func (s *logSettings) logger(term *terminal) *slog.Logger {
	var level slog.Level
	_ = level.UnmarshalText([]byte(s.level)) // The flag takes nothing else.
	return s.loggerAt(term, level)
}

// announcer is for slow work, such as building an image, which even a quiet command must explain.
func (s *logSettings) announcer(term *terminal) *slog.Logger {
	if s.level == "warn" {
		return s.loggerAt(term, slog.LevelInfo)
	}
	return s.logger(term)
}

func (s *logSettings) loggerAt(term *terminal, level slog.Level) *slog.Logger {
	options := &slog.HandlerOptions{Level: level}
	if s.format == "json" {
		return slog.New(slog.NewJSONHandler(noteWriter{term}, options))
	}
	return slog.New(slog.NewTextHandler(noteWriter{term}, options))
}
