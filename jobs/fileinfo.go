package jobs

import (
	"strings"
	"time"
)

// FileInfo describes a file of a held sandbox. A symbolic link is described itself, not followed.
type FileInfo struct {
	Name       string    `json:"name"`
	NameBase64 []byte    `json:"name_base64,omitzero" doc:"The exact name, when it is not UTF-8."`
	Type       FileType  `json:"type" doc:"file, directory, symlink or other."`
	Size       int64     `json:"size"`
	Mode       uint32    `json:"mode" doc:"The number that chmod takes, such as 420 for octal 644."`
	Owner      string    `json:"owner"`
	Group      string    `json:"group"`
	ModifiedAt time.Time `json:"modified_at"`
	Target     string    `json:"target,omitzero" doc:"Where a symbolic link leads."`
}

// FileType is the kind of a file.
type FileType string

// The types of file. FileTypeOther is a FIFO, a socket or a device.
const (
	FileTypeFile      FileType = "file"
	FileTypeDirectory FileType = "directory"
	FileTypeSymlink   FileType = "symlink"
	FileTypeOther     FileType = "other"
)

// CheckFilePath returns a *FieldError unless name can be the path of a file in a held sandbox.
func CheckFilePath(field, name string) error {
	switch {
	case name == "":
		return fieldError(field, "is missing")
	case strings.Contains(name, "\x00"):
		return fieldError(field, "cannot hold a NUL character")
	case len(name) > maxFilePathBytes:
		return fieldError(field, "is longer than the maximum of %d bytes", maxFilePathBytes)
	}
	return nil
}
