package sandbox

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"testing"
	"time"

	"go.uber.org/goleak"

	"example.com/kiln/sandbox/wire"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// scripted stands for a sandbox whose agent has been taken over: it says what it likes and hears nothing.
type scripted struct {
	io.Reader
	destroyed bool
}

func (*scripted) Write(data []byte) (int, error) { return len(data), nil }
func (*scripted) Measure() (Measurement, error)  { return Measurement{}, nil }
func (s *scripted) Destroy() error               { s.destroyed = true; return nil }

func saying(script []byte) *Sandbox {
	instance := &scripted{Reader: bytes.NewReader(script)}
	return newSandbox(instance, Spec{MemoryBytes: 1 << 20})
}

// script frames pairs of a kind and its bytes or message.
func script(parts ...any) []byte {
	var stream bytes.Buffer
	conn := wire.NewConn(&stream)
	for i := 0; i < len(parts); i += 2 {
		if text, plain := parts[i+1].(string); plain {
			_ = conn.Write(parts[i].(wire.Kind), []byte(text))
		} else {
			_ = conn.Send(parts[i].(wire.Kind), parts[i+1])
		}
	}
	return stream.Bytes()
}

var (
	small = Selection{MaxBytes: 10, MaxFiles: 2}
	lies  = map[string][]byte{
		"a path outside":  script(wire.KindEntry, wire.Entry{Path: []byte("../x")}),
		"a link":          script(wire.KindEntry, wire.Entry{Path: []byte("x"), Mode: fs.ModeSymlink, Link: []byte("/")}),
		"a hard link":     script(wire.KindEntry, wire.Entry{Path: []byte("x"), Link: []byte("y")}),
		"a huge file":     script(wire.KindEntry, wire.Entry{Path: []byte("x"), Size: 1 << 60}),
		"a negative size": script(wire.KindEntry, wire.Entry{Path: []byte("x"), Size: -1}),
		"surplus bytes":   script(wire.KindEntry, wire.Entry{Path: []byte("x"), Size: 1}, wire.KindData, "ab"),
		"a file twice":    script(wire.KindEntry, wire.Entry{Path: []byte("x")}, wire.KindEntry, wire.Entry{Path: []byte("x")}),
		"a huge frame":    {byte(wire.KindData), 0xff, 0xff, 0xff, 0xff},
	}
)

func TestAnAgentThatLiesAboutFilesLosesItsSandbox(t *testing.T) {
	for name, lie := range lies {
		box := saying(append(lie, script(wire.KindDone, wire.Done{})...))
		if _, _, err := box.Get(t.Context(), small); !errors.Is(err, ErrLost) || !errors.Is(err, wire.ErrProtocol) || box.Alive() {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func FuzzAgentFrames(f *testing.F) {
	for _, lie := range lies {
		f.Add(lie)
	}
	f.Add(script(wire.KindEntry, wire.Entry{Path: []byte("x"), Size: 2}, wire.KindData, "ab", wire.KindDone, wire.Done{}))
	f.Add(script(wire.KindStdout, "far too much output", wire.KindMore, "", wire.KindExit, wire.Exit{Wall: time.Hour, PeakMemoryBytes: 1 << 60}))
	f.Add(script(wire.KindData, "more than", wire.KindData, "ten bytes", wire.KindDone, wire.Done{}))
	f.Fuzz(func(t *testing.T, said []byte) {
		if data, _ := saying(said).ReadFile(t.Context(), "/x", small.MaxBytes); len(data) > int(small.MaxBytes) {
			t.Fatalf("accepted %q", data)
		}

		files, _, _ := saying(said).Get(t.Context(), small)
		total := 0
		for _, file := range files {
			total += len(file.Data)
			if total > int(small.MaxBytes) || len(files) > small.MaxFiles || !filepath.IsLocal(file.Path) || !file.Mode.IsRegular() {
				t.Fatalf("accepted %+v", files)
			}
		}

		began := time.Now()
		result, _ := saying(said).Run(t.Context(), Command{Stdin: []byte("in"), Wall: time.Hour, CPU: time.Hour, OutputBytes: 10})
		if len(result.Stdout) > 10 || len(result.Stderr) > 10 || result.Wall > time.Since(began) || result.PeakMemoryBytes > 1<<20 || result.Truncated && result.Limit == "" {
			t.Fatalf("accepted %+v", result)
		}
	})
}
