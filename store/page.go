package store

import (
	"cmp"
	"iter"

	"github.com/jackc/pgx/v5/pgtype"
)

// Page says which part of a listing to return.
type Page struct {
	// Cursor is what the page before returned, or empty for the first.
	Cursor string
	// Limit is the most rows to return: 100 if zero, and never above 1,000.
	Limit int
}

const defaultPageRows = 100

func (p Page) rows() int { return min(cmp.Or(max(p.Limit, 0), defaultPageRows), maxPageRows) }

const lastUUID = "ffffffff-ffff-ffff-ffff-ffffffffffff"

func (p Page) bounds() (before pgtype.UUID, limit int, err error) {
	before = toUUID(cmp.Or(p.Cursor, lastUUID))
	if !before.Valid {
		return before, 0, ErrBadCursor
	}
	return before, p.rows(), nil
}

// Pages yields all of a listing, a page at a time, and ends after an error. The first page may be empty.
func Pages[T any](list func(Page) (items []T, next string, err error)) iter.Seq2[[]T, error] {
	return func(yield func([]T, error) bool) {
		for page := (Page{Limit: maxPageRows}); ; {
			items, next, err := list(page)
			page.Cursor = next
			if !yield(items, err) || err != nil || next == "" {
				return
			}
		}
	}
}
