package egress

import (
	"strings"
	"sync"
	"time"
)

// Decision sums up the connections to one destination that were all allowed, or all denied for one reason.
type Decision struct {
	First time.Time
	// Destination is host:port, in printable ASCII.
	Destination string
	// Denied is the reason, or empty if the connections were allowed.
	Denied       string
	Count, Bytes int64
}

// ledger keeps decisions in the order in which they were first made.
type ledger struct {
	mu      sync.Mutex
	tallies []*tally
	index   map[[2]string]*tally
}

type tally struct {
	first               time.Time
	destination, denied string
	count, bytes        int64
}

// maxDestinations keeps a job that makes up names from flooding the audit log. The rest are counted together.
const maxDestinations = 500

func (l *ledger) note(destination, denied string) *tally {
	l.mu.Lock()
	defer l.mu.Unlock()
	t := l.find(destination, denied)
	t.count++
	return t
}

// addBytes counts the traffic of an allowed connection. A held sandbox's connection may outlast
// a drain, and its later bytes then make a decision whose Count is zero.
func (l *ledger) addBytes(destination string, bytes int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.find(destination, "").bytes += bytes
}

func (l *ledger) find(destination, denied string) *tally {
	if l.index[[2]string{destination, denied}] == nil && len(l.tallies) >= maxDestinations {
		destination = "others"
		if denied != "" {
			denied = "various reasons"
		}
	}
	key := [2]string{destination, denied}
	if l.index[key] == nil {
		if l.index == nil {
			l.index = map[[2]string]*tally{}
		}
		l.index[key] = &tally{first: time.Now(), destination: destination, denied: denied}
		l.tallies = append(l.tallies, l.index[key])
	}
	return l.index[key]
}

func (l *ledger) drain() []Decision {
	l.mu.Lock()
	defer l.mu.Unlock()
	decisions := make([]Decision, len(l.tallies))
	for i, t := range l.tallies {
		decisions[i] = Decision{First: t.first, Destination: t.destination, Denied: t.denied, Count: t.count, Bytes: t.bytes}
	}
	l.tallies, l.index = nil, nil
	return decisions
}

// printable makes a job's idea of a destination safe for a status line and a log.
func printable(destination string) string {
	const maxBytes = 260
	return strings.Map(func(r rune) rune {
		if r <= ' ' || r > '~' {
			return '?'
		}
		return r
	}, destination[:min(len(destination), maxBytes)])
}
