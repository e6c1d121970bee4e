package repo

import (
	"errors"
	"strings"
	"testing"

	"example.com/kiln/internal/costtest"
)

func TestATreeThatIsTooLargeIsRefusedUnread(t *testing.T) {
	dir := directory(t, "truncate -s 600M a b")
	costtest.Within(t, 8*costtest.MiB, func() {
		if _, err := Read(t.Context(), dir); err == nil || !strings.Contains(err.Error(), "1024 MiB") {
			t.Errorf("got %v", err)
		}
	})
}

func TestListingStopsAtTheLimit(t *testing.T) {
	const files = "touch a b; git init -q sub; touch sub/c sub/d; "
	for _, script := range []string{files, files + "git init -q"} {
		dir := directory(t, script)
		for limit, want := range map[int]error{1: errTooManyFiles, 3: errTooManyFiles, 4: nil} {
			if _, err := list(t.Context(), dir, "", limit); !errors.Is(err, want) {
				t.Errorf("%s, with a limit of %d: %v", script, limit, err)
			}
		}
	}
}
