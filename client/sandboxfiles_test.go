package client

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
	"testing"

	"example.com/kiln/jobs"
)

func TestFileErrorsAreTheSystemsOwn(t *testing.T) {
	failed := func(errno string) error {
		var result jobs.Result
		result.File, result.Message = &jobs.FileResult{Errno: errno}, "The server's words."
		return &fs.PathError{Op: "read", Path: "a", Err: fileError(result)}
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
