package jobs

// FileOperation is a step that reads or writes one file of a held sandbox, as a program's own open would.
type FileOperation struct {
	Op      string   `json:"op" enum:"read,write"`
	Path    string   `json:"path" doc:"An absolute path, one from the working directory, or one from the home directory that begins with ~/."`
	Content *Content `json:"content,omitzero" doc:"What to write."`
}

// The values of FileOperation.Op.
const (
	FileRead  = "read"
	FileWrite = "write"
)

// FileResult says how a FileOperation went. The bytes that were read are the result's only artifact.
type FileResult struct {
	Size  int64  `json:"size" doc:"How many bytes were read or written."`
	Errno string `json:"errno,omitzero" doc:"Why it failed, such as ENOENT or EISDIR."`
}

// maxFilePathBytes is the longest path that Linux opens.
const maxFilePathBytes = 4095

func (f *FileOperation) check() error {
	if f.Op != FileRead && f.Op != FileWrite {
		return fieldError("file.op", "must be read or write")
	}
	if err := CheckFilePath("file.path", f.Path); err != nil {
		return err
	}
	switch {
	case f.Op == FileWrite && f.Content == nil:
		return fieldError("file.content", `is missing; give "" for an empty file`)
	case f.Op == FileRead && f.Content != nil:
		return fieldError("file.content", "cannot go with read")
	}
	return nil
}
