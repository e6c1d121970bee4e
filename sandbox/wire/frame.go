// Package wire is the protocol between the host and the agent in a sandbox:
// frames on one byte stream, the messages in them, and the sandbox's layout.
//
// The host asks and the agent answers, one request at a time:
//
//	Hello                          -> Done
//	Put (Entry Data*)* End         -> Done
//	Get                            -> (Entry Data*)* Done
//	WriteFile Data* End            -> Done
//	ReadFile                       -> Data* Done
//	SaveChanges                    -> Data* Done
//	ApplyChanges Data* End         -> Done
//	Mark | Reset | WarmUp | Ping   -> Done
//	KillDescendants | SetUser      -> Done
//	OpenLive | Suspend | Resume    -> Done
//	Run (Stdin | End | Expire | Kill)*
//	                               -> (Stdout | Stderr | Reply | More)* Exit
//
// After OpenLive, Live frames pass both ways at any time. They carry the calls of live.go.
//
// The host trusts nothing that it reads here.
package wire

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
)

// Kind says what a frame holds.
type Kind byte

// Frames that hold a message carry it as JSON; the others carry bytes or nothing.
const (
	KindHello Kind = iota + 1
	KindPut
	KindGet
	KindMark
	KindReset
	KindRun
	KindEntry
	KindData
	KindEnd
	KindStdin
	KindKill
	KindStdout
	KindStderr
	KindReply
	// KindMore asks for the next Stdin frame, so unread input never blocks the stream.
	KindMore
	KindExit
	KindDone
	// KindTunnel goes both ways while a command with a proxy runs.
	KindTunnel
	KindWarmUp
	KindPing
	KindReadFile
	KindWriteFile
	// KindKillDescendants ends all that the last command with KeepOthers started.
	KindKillDescendants
	KindSetUser
	KindOpenLive
	KindLive
	// KindSuspend stops the agent from sending Live frames, so that a checkpoint never holds half of one.
	// KindResume lets it go on.
	KindSuspend
	KindResume
	// KindCall and KindAnswer pass only within the live tunnel.
	KindCall
	KindAnswer
	KindSaveChanges
	KindApplyChanges
	// KindExpire says that the running command is out of time. Unlike KindKill, it leaves the command its Run.Grace.
	KindExpire
	KindCountProcesses
	kindLimit
)

const (
	headerBytes = 5
	// MaxPayload bounds one frame. It leaves room for a full argv and environment,
	// or list of globs, even if JSON escapes every byte as six.
	MaxPayload = 8 << 20
	// ChunkBytes is the most that a sender puts in one frame of plain bytes.
	ChunkBytes = 128 << 10
)

// ErrProtocol marks bytes that a correct peer would not have sent.
var ErrProtocol = errors.New("protocol violation")

// Frame is one unit on the stream.
type Frame struct {
	Kind    Kind
	Payload []byte
}

// Decode reads the frame's message into v.
func (f Frame) Decode(v any) error {
	if err := json.Unmarshal(f.Payload, v); err != nil {
		return fmt.Errorf("%w: frame of kind %d: %w", ErrProtocol, f.Kind, err)
	}
	return nil
}

// Unexpected is the error for a frame that is out of place.
func (f Frame) Unexpected() error {
	return fmt.Errorf("%w: unexpected frame of kind %d", ErrProtocol, f.Kind)
}

// Conn frames a byte stream. One goroutine may read; any number may write.
type Conn struct {
	reader *bufio.Reader
	// demux is set once a goroutine of the Conn does the reading.
	demux *demux

	mu     sync.Mutex
	writer *bufio.Writer
}

// NewConn wraps stream. The caller still closes it.
func NewConn(stream io.ReadWriter) *Conn {
	const bufferBytes = 16 << 10
	return &Conn{reader: bufio.NewReaderSize(stream, bufferBytes), writer: bufio.NewWriterSize(stream, bufferBytes)}
}

// Read returns the next frame, whose payload the caller owns.
func (c *Conn) Read() (Frame, error) {
	if c.demux != nil {
		return c.demux.next()
	}
	return c.readFrame()
}

// Rest returns the bytes that follow the last frame, for a stream that stops being framed.
func (c *Conn) Rest() io.Reader { return c.reader }

func (c *Conn) readFrame() (Frame, error) {
	var header [headerBytes]byte
	if _, err := io.ReadFull(c.reader, header[:]); err != nil {
		return Frame{}, err
	}
	kind, size := Kind(header[0]), binary.BigEndian.Uint32(header[1:])
	if kind == 0 || kind >= kindLimit || size > MaxPayload {
		return Frame{}, fmt.Errorf("%w: frame of kind %d and %d bytes", ErrProtocol, kind, size)
	}
	payload := make([]byte, size)
	if _, err := io.ReadFull(c.reader, payload); err != nil {
		return Frame{}, err
	}
	return Frame{Kind: kind, Payload: payload}, nil
}

// Queue buffers a frame. It is on its way by the end of the next Write or Send.
func (c *Conn) Queue(kind Kind, payload []byte) error {
	if len(payload) > MaxPayload {
		return fmt.Errorf("frame of %d bytes is over the limit of %d", len(payload), MaxPayload)
	}
	header := [headerBytes]byte{byte(kind)}
	binary.BigEndian.PutUint32(header[1:], uint32(len(payload)))

	c.mu.Lock()
	defer c.mu.Unlock()
	if _, err := c.writer.Write(header[:]); err != nil {
		return err
	}
	_, err := c.writer.Write(payload)
	return err
}

// QueueMessage buffers a frame that holds message.
func (c *Conn) QueueMessage(kind Kind, message any) error {
	payload, err := json.Marshal(message)
	if err != nil {
		return err
	}
	return c.Queue(kind, payload)
}

// Write sends a frame now.
func (c *Conn) Write(kind Kind, payload []byte) error {
	if err := c.Queue(kind, payload); err != nil {
		return err
	}
	return c.flush()
}

// Send sends a frame that holds message now.
func (c *Conn) Send(kind Kind, message any) error {
	if err := c.QueueMessage(kind, message); err != nil {
		return err
	}
	return c.flush()
}

func (c *Conn) flush() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.writer.Flush()
}
