package live

import (
	"bufio"
	"context"
	"encoding/base64"
	"errors"
	"io"
	"path"
	"strings"

	"example.com/kiln/jobs"
	"example.com/kiln/jobs/queue/livecall"
	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/wire"
	"example.com/kiln/worker/runner"
)

// maxUnsizedBytes bounds the download of a file that claims to be empty, as those in /proc do.
const maxUnsizedBytes = 64 << 20

// resolve makes a path absolute. It does not clean it, because only the kernel knows where "link/.." leads.
// Unless the sandbox has a HOME of its own, it leaves ~ to the agent, which knows the home of each user.
func (c call) resolve(name string) string {
	inHome := name == "~" || strings.HasPrefix(name, "~/")
	if inHome && c.box.Job.Env["HOME"] == "" {
		return name
	}
	if inHome {
		name = c.box.Job.Env["HOME"] + name[1:]
	}
	if path.IsAbs(name) {
		return name
	}
	return c.box.Dir + "/" + name
}

// target is the file of a call, as the call's user sees it.
type target struct {
	files    sandbox.Files
	path, to string
}

// target resolves a file call. Unless the call only looks at names, it writes the audit log too.
func (c call) target(ctx context.Context) (target, error) {
	user, err := c.user(c.User)
	if err != nil {
		return target{}, err
	}
	t := target{files: c.box.Live.Files(user).With(wire.FileOptions(c.FileOptions)), path: c.resolve(string(c.Path))}
	detail := map[string]any{"op": c.Op, "path": c.text(t.path, maxTextBytes)}
	if c.FileOptions.AsRoot {
		if _, err := c.user(jobs.UserRoot); err != nil {
			return target{}, err
		}
		detail["as_root"] = true
	}
	switch c.Op {
	case livecall.Stat, livecall.List, livecall.Watch:
		return t, nil
	case livecall.Move:
		t.to = c.resolve(string(c.To))
		detail["to"] = c.text(t.to, maxTextBytes)
	}
	return t, c.audit(ctx, jobs.AuditFile, user, detail)
}

func (c call) stat(ctx context.Context) (answer livecall.Answer, err error) {
	t, err := c.target(ctx)
	if err != nil {
		return answer, err
	}
	return c.fileAnswer(t.files.Stat(ctx, t.path))
}

func (c call) makeDir(ctx context.Context) (answer livecall.Answer, err error) {
	t, err := c.target(ctx)
	if err != nil {
		return answer, err
	}
	return c.fileAnswer(t.files.MakeDir(ctx, t.path))
}

func (c call) move(ctx context.Context) (answer livecall.Answer, err error) {
	t, err := c.target(ctx)
	if err != nil {
		return answer, err
	}
	return c.fileAnswer(t.files.Move(ctx, t.path, t.to))
}

func (c call) remove(ctx context.Context) (answer livecall.Answer, err error) {
	t, err := c.target(ctx)
	if err != nil {
		return answer, err
	}
	return answer, t.files.Remove(ctx, t.path)
}

// list returns a page of a directory. A cursor is the last name of the page before, in base64.
func (c call) list(ctx context.Context) (answer livecall.Answer, err error) {
	after, err := base64.RawURLEncoding.DecodeString(c.Cursor)
	if err != nil {
		return answer, &jobs.FieldError{Field: "cursor", Problem: "is not one that this listing gave out"}
	}
	t, err := c.target(ctx)
	if err != nil {
		return answer, err
	}
	files, more, err := t.files.List(ctx, t.path, string(after))
	for _, file := range files {
		answer.Files = append(answer.Files, c.describeFile(file))
	}
	if more && len(files) > 0 {
		last := files[len(files)-1].Name
		answer.NextCursor = base64.RawURLEncoding.EncodeToString(last[:min(len(last), maxNameBytes)])
	}
	return answer, err
}

func (c call) upload(ctx context.Context, body *bufio.Reader, out *response) (answer livecall.Answer, err error) {
	t, err := c.target(ctx)
	if err != nil {
		return answer, err
	}
	if err := livecall.Write(out, livecall.Answer{}); err != nil {
		return answer, err
	}
	start, err := body.Peek(4)
	if err != nil && !errors.Is(err, io.EOF) {
		return answer, err
	}
	attributes := map[string][]byte{}
	for name, value := range c.Attributes {
		attributes[name] = []byte(value)
	}
	if err := t.files.UploadWith(ctx, t.path, runner.ModeFor(start), attributes, body); err != nil {
		return answer, err
	}
	return c.fileAnswer(t.files.Stat(ctx, t.path))
}

// download sends as many bytes as the file had when it was opened, with secrets masked.
func (c call) download(ctx context.Context, out *response) error {
	t, err := c.target(ctx)
	if err != nil {
		return err
	}
	info, file, err := t.files.Download(ctx, t.path, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	size := info.Size
	if size <= 0 {
		size = maxUnsizedBytes
	}
	// Reading first makes a file that opens and cannot be read fail with its errno.
	content := bufio.NewReader(io.LimitReader(file, size))
	if _, err := content.Peek(1); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if err := out.beginStream(livecall.Answer{File: c.describeFile(info)}); err != nil {
		return err
	}

	var text streamText
	buffer := make([]byte, wire.ChunkBytes)
	for {
		n, readErr := content.Read(buffer)
		if _, err := out.Write(text.add(c.box.Secrets(), buffer[:n])); err != nil {
			return err
		}
		if errors.Is(readErr, io.EOF) {
			_, err := out.Write(text.end())
			return err
		}
		if readErr != nil {
			return readErr
		}
	}
}

func (c call) fileAnswer(info wire.FileInfo, err error) (livecall.Answer, error) {
	return livecall.Answer{File: c.describeFile(info)}, err
}
