// Package mask hides secrets in text. It reads the text once, and its time and memory
// grow only with the size of the text and of the secrets, whatever they hold.
package mask

import (
	"bytes"
	"slices"
)

// Set is an Aho-Corasick automaton for some secrets. It is safe for concurrent use.
//
// A state stands for a prefix of a secret. States are numbered level by level
// from the empty prefix, which is 0, so that the children of each are adjacent.
type Set struct {
	states []state
	// labels holds the last byte of each state's prefix.
	labels []byte
	// roots holds the children of state 0 by their label.
	roots [256]int32
}

type state struct {
	firstChild, children int32
	// fallback is the state of the longest proper suffix of this prefix that is itself a prefix of a secret.
	fallback int32
	// matched is the length of the longest secret that ends here.
	matched int32
	// open is the length of the longest suffix that more text could make into a secret.
	open int32
}

// NewSet returns the set of secrets, none of which may be empty.
func NewSet(secrets []string) *Set {
	size := 1
	for _, secret := range secrets {
		size += len(secret)
	}
	s := &Set{states: make([]state, 1, size), labels: make([]byte, 1, size)}

	// A level has an entry for each of its states: the secrets that are longer than that prefix.
	level, below := [][]string{slices.Sorted(slices.Values(secrets))}, [][]string(nil)
	parent := int32(0)
	for depth := 0; len(level) > 0; depth++ {
		for _, longer := range level {
			below = s.addChildren(parent, depth, longer, below)
			parent++
		}
		level, below = below, level[:0]
	}
	return s
}

// addChildren gives parent a child for each byte that its sorted secrets have at depth,
// and appends the children's entries to level.
func (s *Set) addChildren(parent int32, depth int, secrets []string, level [][]string) [][]string {
	first := int32(len(s.states))
	for len(secrets) > 0 {
		label := secrets[0][depth]
		ended, count := 0, 0
		for ; count < len(secrets) && secrets[count][depth] == label; count++ {
			if len(secrets[count]) == depth+1 {
				ended++
			}
		}

		var child state
		if parent == 0 {
			s.roots[label] = int32(len(s.states))
		} else {
			child.fallback = s.next(s.states[parent].fallback, label)
		}
		child.matched, child.open = s.states[child.fallback].matched, s.states[child.fallback].open
		if ended > 0 {
			child.matched = int32(depth + 1)
		}
		if ended < count {
			child.open = int32(depth + 1)
		}
		s.states = append(s.states, child)
		s.labels = append(s.labels, label)
		level = append(level, secrets[ended:count])
		secrets = secrets[count:]
	}
	s.states[parent].firstChild, s.states[parent].children = first, int32(len(s.states))-first
	return level
}

func (s *Set) next(from int32, label byte) int32 {
	for from != 0 {
		at := &s.states[from]
		if i := bytes.IndexByte(s.labels[at.firstChild:at.firstChild+at.children], label); i >= 0 {
			return at.firstChild + int32(i)
		}
		from = at.fallback
	}
	return s.roots[label]
}

// In says whether text holds a secret. A nil set has none.
func (s *Set) In(text []byte) bool {
	if s == nil {
		return false
	}
	at := int32(0)
	for _, b := range text {
		at = s.next(at, b)
		if s.states[at].matched > 0 {
			return true
		}
	}
	return false
}
