package main

// listing prints items as JSON Lines as they come, or as a table at the end.
type listing struct {
	term  *terminal
	json  bool
	rows  [][]string
	count int
}

func (t *terminal) newListing(json bool, header ...string) *listing {
	return &listing{term: t, json: json, rows: [][]string{header}}
}

func (l *listing) add(item any, cells ...string) error {
	l.count++
	if l.json {
		return l.term.printJSON(item)
	}
	l.rows = append(l.rows, cells)
	return nil
}

func (l *listing) finish() error {
	if l.json {
		return nil
	}
	return l.term.printTable(l.rows)
}
