package live

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"example.com/kiln/internal/mask"
	"example.com/kiln/jobs"
	"example.com/kiln/sandbox"
)

// transcribe returns the events of a process whose log has these chunks.
func transcribe(from string, secrets func() *mask.Set, chunks ...sandbox.Output) (events []jobs.ProcessEvent) {
	at, err := parseCursor(from)
	last := chunks[len(chunks)-1]
	t := newTranscriber(at, last.Offset+int64(len(last.Data)), secrets, func(event jobs.ProcessEvent) error {
		events = append(events, event)
		return nil
	})
	for _, chunk := range chunks {
		err = errors.Join(err, t.add(chunk))
	}
	if err := errors.Join(err, t.finish(jobs.Process{})); err != nil {
		panic(err)
	}
	return events
}

func textOf(events []jobs.ProcessEvent, stream jobs.EventType) (text string) {
	for _, event := range events {
		if event.Type == stream {
			text += string(event.Bytes())
		}
	}
	return text
}

func TestAReaderWhoResumesAnywhereGetsTheSameMaskedText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		set := rapid.SampledFrom([]*mask.Set{nil, mask.NewSet([]string{"abab", "bc", "aé"})}).Draw(t, "secrets")
		secrets := func() *mask.Set { return set }
		var chunks, bytewise []sandbox.Output
		written := map[sandbox.Stream][]byte{}
		for _, data := range rapid.SliceOfN(rapid.SliceOfN(rapid.SampledFrom([]byte("aabbcé")), 1, 5), 1, 12).Draw(t, "chunks") {
			stream := rapid.SampledFrom([]sandbox.Stream{sandbox.Stdout, sandbox.Stderr}).Draw(t, "stream")
			chunks = append(chunks, sandbox.Output{Stream: stream, Offset: int64(len(bytewise)), Data: data})
			for _, b := range data {
				bytewise = append(bytewise, sandbox.Output{Stream: stream, Offset: int64(len(bytewise)), Data: []byte{b}})
			}
			written[stream] = append(written[stream], data...)
		}
		// The sandbox joins small chunks, so a later reader finds them divided otherwise.
		first := transcribe("", secrets, bytewise...)
		for i, event := range first {
			all := slices.Concat(first[:i+1], transcribe(event.Cursor, secrets, chunks...))
			for stream, name := range map[sandbox.Stream]jobs.EventType{sandbox.Stdout: jobs.EventStdout, sandbox.Stderr: jobs.EventStderr} {
				if want, _ := set.Apply(written[stream], false, 1000); textOf(all, name) != string(want) {
					t.Fatalf("resumed at %s, %s is %q, want %q", event.Cursor, name, textOf(all, name), want)
				}
			}
		}
	})
}

func TestTheEndOfASecretAfterAGapIsDropped(t *testing.T) {
	set := mask.NewSet([]string{"hunter2", "x"})
	events := transcribe("10", func() *mask.Set { return set }, sandbox.Output{Stream: sandbox.Stdout, Offset: 100, Data: []byte("unter2 and hunter2")})
	if events[0].Type != jobs.EventDropped || events[0].DroppedBytes != 96 || textOf(events, jobs.EventStdout) != " and ***" {
		t.Errorf("the events are %+v", events)
	}
}

func TestASecretThatComesLaterIsMaskedToo(t *testing.T) {
	var stream streamText
	one, both := mask.NewSet([]string{"hunter2"}), mask.NewSet([]string{"hunter2", "swordfish"})
	text := []string{string(stream.add(nil, []byte("a "))), string(stream.add(one, []byte("hun"))), string(stream.add(both, []byte("ter2 swordfish hu")))}
	if got := strings.Join(text, "") + string(stream.end()); got != "a *** *** hu" {
		t.Errorf("the text is %q", got)
	}
}
