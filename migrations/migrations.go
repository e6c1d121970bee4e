// Package migrations holds the database's schema, as numbered SQL files that package store applies in order.
package migrations

import "embed"

// Files holds the migrations, in goose's format.
//
//go:embed *.sql
var Files embed.FS
