package live

import (
	"context"
	"regexp"
	"strconv"

	"example.com/kiln/internal/mask"
	"example.com/kiln/jobs"
	"example.com/kiln/jobs/queue/livecall"
	"example.com/kiln/sandbox"
)

// cursor is a place in a process's events. Its text is "OFFSET" or "OFFSET.TAIL".
type cursor struct {
	// offset counts the bytes that the process wrote to both streams, before masking.
	offset int64
	// tail orders the last events, which all have the same offset: the rest of stdout, the rest of stderr, and the end.
	tail int
}

var cursorPattern = regexp.MustCompile(`^(?:([0-9]{1,18})(?:\.([1-3]))?)?$`)

func parseCursor(text string) (c cursor, err error) {
	parts := cursorPattern.FindStringSubmatch(text)
	if parts == nil {
		return c, &jobs.FieldError{Field: "cursor", Problem: "is neither the id of one of this process's events nor a number of bytes"}
	}
	// A part that is missing counts as zero.
	c.offset, _ = strconv.ParseInt(parts[1], 10, 64)
	c.tail, _ = strconv.Atoi(parts[2])
	return c, nil
}

func (c cursor) String() string {
	if c.tail == 0 {
		return strconv.FormatInt(c.offset, 10)
	}
	return strconv.FormatInt(c.offset, 10) + "." + strconv.Itoa(c.tail)
}

// attach sends a process's events from the call's cursor on.
func (c call) attach(ctx context.Context, out *response) error {
	from, err := parseCursor(c.Cursor)
	if err != nil {
		return err
	}
	attachment, err := c.box.Live.Attach(ctx, c.PID, 0)
	if err != nil {
		return err
	}
	defer attachment.Close()
	process := attachment.Process
	if err := out.beginStream(livecall.Answer{}); err != nil {
		return err
	}
	send := func(event jobs.ProcessEvent) error { return livecall.Write(out, livecall.Answer{Event: event}) }
	events := newTranscriber(from, max(process.OutputBytes, 0), c.box.Secrets, send)
	if err := send(jobs.ProcessEvent{Type: jobs.EventState, Cursor: events.sent.String(), Process: new(c.describeProcess(process))}); err != nil {
		return err
	}

	for c.Follow || process.Exit != nil || events.sent.offset < process.OutputBytes {
		output, err := attachment.Next()
		if err != nil {
			return err
		}
		if output.Exit != nil {
			process.Exit, process.OutputBytes = output.Exit, output.Offset
			return events.finish(c.describeProcess(process))
		}
		if err := events.add(output); err != nil {
			return err
		}
	}
	return nil
}

// transcriber turns a process's output into events, with secrets masked and no character split.
//
// Both need the bytes before a cursor. So it is given all the output that the sandbox has kept, and sends only what
// that yields after the cursor. A reader who resumes thus gets the same text as one who never left.
type transcriber struct {
	secrets func() *mask.Set
	send    func(jobs.ProcessEvent) error
	// written is how much the process had written when the reader attached.
	written int64
	// read is the offset of the next output, and sent the cursor of the reader's last event.
	read           int64
	sent           cursor
	stdout, stderr streamText
}

func newTranscriber(from cursor, written int64, secrets func() *mask.Set, send func(jobs.ProcessEvent) error) *transcriber {
	if from.offset > written {
		from = cursor{offset: written}
	}
	return &transcriber{
		secrets: secrets, send: send, written: written, sent: from,
		stdout: streamText{name: jobs.EventStdout}, stderr: streamText{name: jobs.EventStderr},
	}
}

func (t *transcriber) add(output sandbox.Output) error {
	secrets := t.secrets()
	if output.Offset > t.read {
		// The output after a gap may start with the end of a secret, which cannot be recognised. It is dropped too.
		margin := int64(max(secrets.Longest()-1, 0))
		if err := t.dropUpTo(min(output.Offset+margin, max(t.written, output.Offset))); err != nil {
			return err
		}
	}
	stream := &t.stdout
	if output.Stream == sandbox.Stderr {
		stream = &t.stderr
	}
	seen := min(max(t.sent.offset-output.Offset, 0), int64(len(output.Data)))
	stream.add(secrets, output.Data[:seen])
	t.read = output.Offset + int64(len(output.Data))
	if t.read <= t.sent.offset {
		return nil
	}
	return t.sendText(stream, stream.add(secrets, output.Data[seen:]), cursor{offset: t.read})
}

func (t *transcriber) dropUpTo(offset int64) error {
	dropped := offset - t.sent.offset
	if dropped <= 0 {
		return nil
	}
	t.sent = cursor{offset: offset}
	return t.send(jobs.ProcessEvent{Type: jobs.EventDropped, Cursor: t.sent.String(), DroppedBytes: dropped})
}

func (t *transcriber) sendText(stream *streamText, text []byte, at cursor) error {
	t.sent = at
	if len(text) == 0 {
		return nil
	}
	chunk := jobs.OutputEvent(stream.name, text)
	return t.send(jobs.ProcessEvent{Type: stream.name, Cursor: at.String(), Text: chunk.Text, Base64: chunk.Base64})
}

// finish sends what the streams have held back, and the last event.
func (t *transcriber) finish(process jobs.Process) error {
	for i, stream := range []*streamText{&t.stdout, &t.stderr} {
		if t.sent.tail > i {
			continue
		}
		if err := t.sendText(stream, stream.end(), cursor{t.read, i + 1}); err != nil {
			return err
		}
	}
	return t.send(jobs.ProcessEvent{Type: jobs.EventDone, Cursor: cursor{t.read, 3}.String(), Process: &process})
}

// streamText holds back the end of one stream while that may be the start of a secret or of a character.
type streamText struct {
	name    jobs.EventType
	secrets *mask.Set
	masker  *mask.Stream
	// masked has the text that has passed the masker and has not been returned.
	masked []byte
}

// add returns the text that is settled once data has been written.
func (s *streamText) add(secrets *mask.Set, data []byte) []byte {
	switch {
	case secrets == s.secrets:
	case s.masker == nil:
		s.masker = secrets.Stream(s.keep)
	default:
		s.masker.Switch(secrets) // A step has brought another secret.
	}
	s.secrets = secrets
	if s.masker == nil {
		s.keep(data)
	} else {
		s.masker.Add(data)
	}
	whole := jobs.WholeRunes(s.masked)
	text := s.masked[:whole:whole]
	s.masked = s.masked[whole:]
	return text
}

func (s *streamText) keep(text []byte) { s.masked = append(s.masked, text...) }

func (s *streamText) end() []byte {
	if s.masker != nil {
		s.masker.End(false)
	}
	return s.masked
}
