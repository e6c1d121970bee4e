package setupcache

import (
	"context"
	"errors"
	"io"
	"math"
	"os"
	"strings"
	"testing"
	"time"
)

func writing(text string) Source {
	return Source{Save: func(_ time.Time, w io.Writer) error {
		_, err := io.WriteString(w, text)
		return err
	}}
}

func get(t *testing.T, c *Cache, key string, source Source) (text string, cached bool) {
	entry, cached, err := c.Get(t.Context(), key, source)
	if err != nil {
		return err.Error(), false
	}
	defer entry.Close()
	data, err := io.ReadAll(entry.Changes())
	if err != nil {
		t.Error(err)
	}
	return string(data), cached
}

func TestAnEntryIsKeptWithItsTimes(t *testing.T) {
	c := New(t.TempDir(), 0)
	made, _, err := c.Get(t.Context(), "key", writing("text"))
	if err != nil {
		t.Fatal(err)
	}
	defer made.Close()
	kept := c.Open("key")
	defer kept.Close()
	if !kept.Began.Equal(made.Began) || !kept.Ended.Equal(made.Ended) || !kept.Began.Before(kept.Ended) {
		t.Errorf("made %+v, kept %+v", made, kept)
	}
	if text, cached := get(t, c, "key", writing("other")); text != "text" || !cached {
		t.Errorf("got %q, cached: %t", text, cached)
	}
}

func TestFailuresAndKeylessEntriesAreNotKept(t *testing.T) {
	c := New(t.TempDir(), 0)
	get(t, c, "key", Source{Save: func(time.Time, io.Writer) error { return errors.New("failed") }})
	if text, _ := get(t, c, "", writing("once")); text != "once" {
		t.Errorf("got %q", text)
	}
	if left, _ := os.ReadDir(c.files.Dir); len(left) > 0 {
		t.Errorf("left: %v", left)
	}
}

func TestTheLeastRecentlyUsedGo(t *testing.T) {
	c, write := New(t.TempDir(), 25_000), writing(strings.Repeat("x", 10_000))
	for age, key := range []string{"idle", "used"} {
		get(t, c, key, write)
		_ = os.Chtimes(c.files.Dir+"/"+key+extension, time.Now().Add(-time.Duration(age+1)*time.Hour), time.Time{})
	}
	get(t, c, "used", write)
	get(t, c, "new", write)
	if text, _ := get(t, c, "huge", writing(strings.Repeat("x", 30_000))); len(text) != 30_000 {
		t.Errorf("an entry larger than the cache gave %d bytes", len(text))
	}
	left, _ := os.ReadDir(c.files.Dir)
	if len(left) != 2 || left[0].Name() != "new"+extension || left[1].Name() != "used"+extension {
		t.Errorf("left: %v", left)
	}
}

type remote map[string]string

func (r remote) Fetch(_ context.Context, key string, w io.Writer) bool {
	_, _ = io.WriteString(w, r[key])
	return strings.HasSuffix(r[key], "whole")
}

func (r remote) Share(_ context.Context, key string, file io.ReaderAt) {
	data, _ := io.ReadAll(io.NewSectionReader(file, 0, math.MaxInt64))
	r[key] = string(data)
}

func TestAnotherWorkersEntryIsUsedOnlyIfItArrivesWhole(t *testing.T) {
	shared := remote{"cut" + extension: "the start of an entry that is longer than its header"}
	first, second := New(t.TempDir(), 0).SharedThrough(shared), New(t.TempDir(), 0).SharedThrough(shared)
	get(t, first, "key", writing("whole"))
	if text, cached := get(t, second, "key", writing("again")); text != "whole" || !cached {
		t.Errorf("got %q, cached: %t", text, cached)
	}
	if text, cached := get(t, second, "cut", writing("again")); text != "again" || cached {
		t.Errorf("got %q, cached: %t", text, cached)
	}
}
