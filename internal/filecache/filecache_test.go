package filecache

import (
	"errors"
	"os"
	"slices"
	"testing"
	"time"
)

func TestTrimSparesWhatIsOpenOrKept(t *testing.T) {
	c := Cache{Dir: t.TempDir(), MaxBytes: 30}
	for age, name := range []string{"newest", "older", "kept", "oldest", "open"} {
		created, err := c.Create()
		if err != nil {
			t.Fatal(err)
		}
		_, err = created.WriteString("ten bytes.")
		file, publishErr := c.Publish(created, name)
		err = errors.Join(err, publishErr, created.Close(), c.Alias("alias of "+name, name))
		if name == "open" {
			defer file.Close()
		} else {
			err = errors.Join(err, file.Close())
		}
		if err := errors.Join(err, os.Chtimes(file.Path, time.Now().Add(-time.Duration(age)*time.Hour), time.Time{})); err != nil {
			t.Fatal(err)
		}
	}
	// The second removes the aliases of what the first deleted.
	if err := errors.Join(c.Trim(map[string]bool{"kept": true}), c.Trim(nil)); err != nil {
		t.Fatal(err)
	}
	var left []string
	entries, _ := os.ReadDir(c.Dir)
	for _, entry := range entries {
		left = append(left, entry.Name())
	}
	if want := []string{"alias of kept", "alias of newest", "alias of open", "kept", "newest", "open"}; !slices.Equal(left, want) {
		t.Errorf("left %q, want %q", left, want)
	}
}
