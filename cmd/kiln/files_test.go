package main

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"

	"example.com/kiln/jobs"
)

func (m *machine) download(name string) []byte {
	m.t.Helper()
	file, err := m.kiln.Files(m.id).Download(m.ctx, name)
	m.check(err)
	defer file.Close()
	data, err := io.ReadAll(file)
	m.check(err)
	return data
}

func testFiles(m *machine) {
	t, ctx, files := m.t, m.ctx, m.kiln.Files(m.id)
	noise := func(size int64) io.Reader { return io.LimitReader(rand.NewChaCha8([32]byte{}), size) }
	const size, odd = 12 << 20, "a b/?#%&\xff"
	info, err := files.Upload(ctx, odd, noise(size))
	if err != nil || info.Size != size || info.Mode != 0o644 || string(info.NameBase64) != odd[4:] {
		t.Fatalf("the upload gave %+v, %v", info, err)
	}
	_, err = files.Move(ctx, odd, "new/dir/big")
	m.check(err)
	if want, _ := io.ReadAll(noise(size)); !bytes.Equal(m.download("/work/new/dir/big"), want) {
		t.Error("the download differs from the upload")
	}
	if _, err := files.Upload(ctx, "huge", noise(1<<30)); !errors.Is(err, syscall.ENOSPC) || !strings.Contains(err.Error(), "disk_mb") {
		t.Errorf("an upload past the disk gave %v", err)
	}
	m.check(files.Remove(ctx, "huge"))
	m.check(files.Remove(ctx, "new"))

	_, err = files.Upload(ctx, "~/script", strings.NewReader("#!/bin/sh\necho $KEY > key; ln -s key link; : > empty"))
	m.check(err)
	_, err = files.MakeDir(ctx, "many/more")
	m.check(err)
	if output := m.run("~/script && cd many && touch $(seq 1000 2100)"); output != "" {
		t.Fatal(output)
	}
	if link, empty, proc := m.download("link"), m.download("empty"), m.download("/proc/version"); string(link) != "***\n" || len(empty) > 0 || len(proc) == 0 {
		t.Errorf("the files have %q, %q and %q", link, empty, proc)
	}
	if info, err := files.Stat(ctx, "link"); err != nil || info.Type != jobs.FileTypeSymlink || info.Target != "key" {
		t.Errorf("a link is %+v, %v", info, err)
	}
	var names []string
	for info, err := range files.List(ctx, "many") {
		m.check(err)
		names = append(names, info.Name)
	}
	if len(names) != 1102 || !slices.IsSorted(names) {
		t.Errorf("the listing has %d names", len(names))
	}

	for name, want := range map[string]error{"new": fs.ErrNotExist, "many": syscall.EISDIR, "key/a": syscall.ENOTDIR, "/dev/zero": syscall.ENXIO} {
		if _, err := files.Download(ctx, name); !errors.Is(err, want) {
			t.Errorf("downloading %s gave %v", name, err)
		}
	}
	if _, err := files.Upload(ctx, "/usr/a", noise(1)); !errors.Is(err, syscall.EROFS) {
		t.Errorf("writing in the image gave %v", err)
	}
	_, err = files.As("root").Stat(ctx, "/")
	m.refused(err, 400, "")
	if audited := m.audited(jobs.AuditFile); !strings.Contains(audited[1], "op:move") || !strings.Contains(audited[1], "to:/work/new/dir/big") {
		t.Errorf("the audit log has %q", audited)
	}
}
