package client

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
	"testing"
)

func TestFileErrorsAreTheSystemsOwn(t *testing.T) {
	failed := func(errno string) error {
		return &fs.PathError{Op: "read", Path: "a", Err: errnoError(errno, "The server's words.")}
	}
	for errno, want := range map[string]error{
		"ENOENT": fs.ErrNotExist, "EACCES": fs.ErrPermission, "EISDIR": syscall.EISDIR, "EROFS": syscall.EROFS, "ELATER": syscall.EIO,
	} {
		if err := failed(errno); !errors.Is(err, want) {
			t.Errorf("%s gives %v", errno, err)
		}
	}
	if !os.IsNotExist(failed("ENOENT")) {
		t.Error("os.IsNotExist does not know a missing file")
	}
	if got := failed("EFBIG").Error(); got != "read a: The server's words." {
		t.Errorf("a limit is explained as %q", got)
	}
}
