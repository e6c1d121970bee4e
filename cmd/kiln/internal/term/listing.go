package term

import (
	"iter"
)

// Listing prints items as JSON Lines as they come, or as a table at the end.
type Listing[T any] struct {
	term    *Terminal
	json    bool
	columns Columns[T]
	rows    [][]string
	count   int
}

// Columns says how a table shows items of one type.
type Columns[T any] struct {
	header []string
	cells  func(T) []string
	// maxRows, unless it is 0, splits a long listing into tables of that many rows.
	// A table stays in memory until it is printed, since its cells decide the columns' widths.
	maxRows int
}

// NewListing returns an empty listing.
func NewListing[T any](t *Terminal, json bool, columns Columns[T]) *Listing[T] {
	return &Listing[T]{term: t, json: json, columns: columns, rows: [][]string{columns.header}}
}

// Add lists one item.
func (l *Listing[T]) Add(item T) error {
	l.count++
	if l.json {
		return l.term.PrintJSON(item)
	}
	if l.columns.maxRows > 0 && len(l.rows) > l.columns.maxRows {
		if err := l.Finish(); err != nil {
			return err
		}
		l.rows = l.rows[:1]
	}
	l.rows = append(l.rows, l.columns.cells(item))
	return nil
}

// Finish prints the table, if there is one.
func (l *Listing[T]) Finish() error {
	if l.json {
		return nil
	}
	return l.term.PrintTable(l.rows)
}

// Print lists the items and finishes.
func (l *Listing[T]) Print(items ...T) error {
	for _, item := range items {
		if err := l.Add(item); err != nil {
			return err
		}
	}
	return l.Finish()
}

// PrintUpTo lists the first items of a sequence and finishes. A limit of 0 lists them all.
func (l *Listing[T]) PrintUpTo(limit int, items iter.Seq2[T, error]) error {
	for item, err := range items {
		if err != nil {
			return err
		}
		if err := l.Add(item); err != nil {
			return err
		}
		if l.count == limit {
			break
		}
	}
	return l.Finish()
}
