package kilntest

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/kiln/sandbox/sandboxtest"
)

// ImageDir returns a new directory for --image-dir, which has only links to this host's base image.
func ImageDir(t testing.TB) string {
	t.Helper()
	return imageDir(t, "")
}

// OtherImageDir is like ImageDir, but the image has another digest there, as it would on a host that built its own.
func OtherImageDir(t testing.TB) string {
	t.Helper()
	return imageDir(t, strings.Repeat("0", 64))
}

func imageDir(t testing.TB, digest string) string {
	t.Helper()
	base := sandboxtest.Image(t, "base")
	owned := sandboxtest.WithOwners(t, base)
	own := strings.TrimPrefix(base.Digest, "sha256:")
	if digest == "" {
		digest = own
	}
	dir := TempDir(t)
	root := filepath.Join(dir, "roots", digest+".erofs")
	record, err := os.ReadFile(filepath.Join(base.RootFS, "../../names/base.json"))
	if err := errors.Join(err,
		os.Mkdir(filepath.Join(dir, "names"), 0o755), os.Mkdir(filepath.Dir(root), 0o755),
		os.WriteFile(filepath.Join(dir, "names/base.json"), bytes.ReplaceAll(record, []byte(own), []byte(digest)), 0o644),
		os.Symlink(base.RootFS, root), os.Symlink(owned.RootFS, root+".owned"),
	); err != nil {
		t.Fatal(err)
	}
	return dir
}
