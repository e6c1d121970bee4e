package api

import (
	"context"
	"io"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"example.com/kiln/jobs"
	"example.com/kiln/jobs/queue/livecall"
)

func (s *Server) addFileRoutes() {
	handle(s, liveRoute("upload-file", http.MethodPut, "files", "Write a file of any size in a held sandbox", rawBytes, nil), s.uploadFile)
	handle(s, liveRoute("download-file", http.MethodGet, "files", "Read a file of any size from a held sandbox", nil, rawBytes), s.downloadFile)
	handle(s, liveRoute("remove-file", http.MethodDelete, "files", "Remove a file, or a directory with all that is in it", nil, nil), s.removeFile)
	handle(s, liveRoute("stat-file", http.MethodGet, "files/stat", "Describe a file", nil, nil), s.statFile)
	handle(s, liveRoute("list-files", http.MethodGet, "files/list", "List a directory, in order of name", nil, nil), s.listFiles)
	handle(s, liveRoute("make-directory", http.MethodPost, "files/mkdir", "Make a directory and those above it", nil, nil), s.makeDirectory)
	handle(s, liveRoute("move-file", http.MethodPost, "files/move", "Rename a file or a directory", nil, nil), s.moveFile)
}

// FileParams name a file of a held sandbox.
type FileParams struct {
	IDParam
	Path string `query:"path" required:"true" doc:"An absolute path, one from the working directory, or one from the home directory that begins with ~/."`
	User string `query:"user" doc:"Act as this user. Only a sandbox that was opened with root allows another than its own."`
}

type changeFileInput struct {
	FileParams
	IdempotencyParam
}

func replyFile(file livecall.File, err error) (*answer[jobs.FileInfo], error) {
	return reply(file.FileInfo, err)
}

func (s *Server) uploadFile(ctx context.Context, r *request, in *FileParams) (*answer[jobs.FileInfo], error) {
	ctx, stop := s.whileAuthorized(ctx, r.Request)
	defer stop()
	return replyFile(s.live.Sandbox(r.caller, in.ID).Files(in.User).Upload(ctx, in.Path, r.Body, nil))
}

func (s *Server) downloadFile(_ context.Context, r *request, in *FileParams) (*huma.StreamResponse, error) {
	return s.stream(r, rawBytes.contentType, func(ctx context.Context, w http.ResponseWriter) error {
		ctx, stop := s.whileAuthorized(ctx, r.Request)
		defer stop()
		file, content, err := s.live.Sandbox(r.caller, in.ID).Files(in.User).Download(ctx, in.Path)
		if err != nil {
			return err
		}
		defer content.Close()
		asDownload(w.Header(), file.Name, file.Size)
		w.Header().Del("Content-Length") // Masking a secret changes the length.
		_, err = io.Copy(w, content)
		return err
	}), nil
}

func (s *Server) removeFile(ctx context.Context, r *request, in *changeFileInput) (*struct{}, error) {
	return nil, s.live.Sandbox(r.caller, in.ID).Once(in.IdempotencyKey).Files(in.User).Remove(ctx, in.Path)
}

func (s *Server) statFile(ctx context.Context, r *request, in *FileParams) (*answer[jobs.FileInfo], error) {
	return replyFile(s.live.Sandbox(r.caller, in.ID).Files(in.User).Stat(ctx, in.Path))
}

type listFilesInput struct {
	FileParams
	Cursor string `query:"cursor" doc:"The next_cursor of the page before."`
}

type fileList struct {
	Files      []jobs.FileInfo `json:"files"`
	NextCursor string          `json:"next_cursor,omitzero"`
}

func (s *Server) listFiles(ctx context.Context, r *request, in *listFilesInput) (*answer[fileList], error) {
	files, next, err := s.live.Sandbox(r.caller, in.ID).Files(in.User).List(ctx, in.Path, in.Cursor)
	list := fileList{NextCursor: next}
	for _, file := range files {
		list.Files = append(list.Files, file.FileInfo)
	}
	return reply(list, err)
}

func (s *Server) makeDirectory(ctx context.Context, r *request, in *changeFileInput) (*answer[jobs.FileInfo], error) {
	return replyFile(s.live.Sandbox(r.caller, in.ID).Once(in.IdempotencyKey).Files(in.User).MakeDir(ctx, in.Path))
}

type moveInput struct {
	FileParams
	IdempotencyParam
	To string `query:"to" required:"true" doc:"The new path."`
}

func (s *Server) moveFile(ctx context.Context, r *request, in *moveInput) (*answer[jobs.FileInfo], error) {
	return replyFile(s.live.Sandbox(r.caller, in.ID).Once(in.IdempotencyKey).Files(in.User).Move(ctx, in.Path, in.To))
}
