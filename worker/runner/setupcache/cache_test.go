package setupcache

import (
	"errors"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"example.com/kiln/sandbox"
)

func writing(text string) func(*Writer) error {
	return func(w *Writer) error {
		return errors.Join(
			sandbox.TreeOf([]sandbox.File{{Path: "other", Data: []byte("skipped")}})(w.Visitor("/other")),
			sandbox.TreeOf([]sandbox.File{{Path: "file", Data: []byte(text)}})(w.Visitor("/work")),
		)
	}
}

func get(t *testing.T, c *Cache, key string, write func(*Writer) error) (text string, cached bool) {
	entry, cached, err := c.Get(key, write)
	if err != nil {
		return err.Error(), false
	}
	defer entry.Close()
	if err := entry.Tree("/work")(func(_ sandbox.Entry, content io.Reader) error {
		data, err := io.ReadAll(content)
		text += string(data)
		return err
	}); err != nil {
		t.Error(err)
	}
	return text, cached
}

func TestAnEntryIsKeptWithItsTimes(t *testing.T) {
	c := New(t.TempDir(), 0)
	made, _, err := c.Get("key", writing("text"))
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
	get(t, c, "key", func(*Writer) error { return errors.New("failed") })
	if text, _ := get(t, c, "", writing("once")); text != "once" {
		t.Errorf("got %q", text)
	}
	if left, _ := os.ReadDir(c.dir); len(left) > 0 {
		t.Errorf("left: %v", left)
	}
}

func TestTheLeastRecentlyUsedGo(t *testing.T) {
	c, write := New(t.TempDir(), 25_000), writing(strings.Repeat("x", 10_000))
	for age, key := range []string{"idle", "used"} {
		get(t, c, key, write)
		_ = os.Chtimes(c.dir+"/"+key+extension, time.Time{}, time.Now().Add(-time.Duration(age+1)*time.Hour))
	}
	get(t, c, "used", write)
	get(t, c, "new", write)
	if text, _ := get(t, c, "huge", writing(strings.Repeat("x", 30_000))); len(text) != 30_000 {
		t.Errorf("an entry larger than the cache gave %d bytes", len(text))
	}
	left, _ := os.ReadDir(c.dir)
	if len(left) != 2 || left[0].Name() != "new"+extension || left[1].Name() != "used"+extension {
		t.Errorf("left: %v", left)
	}
}
