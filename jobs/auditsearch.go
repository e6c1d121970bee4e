package jobs

import "strings"

// SplitAuditKinds returns the kinds in lists that are separated by commas.
func SplitAuditKinds(lists []string) (kinds []AuditKind) {
	for _, kind := range strings.FieldsFunc(strings.Join(lists, ","), func(r rune) bool { return r == ',' || r == ' ' }) {
		kinds = append(kinds, AuditKind(kind))
	}
	return kinds
}
