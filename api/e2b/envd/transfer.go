package envd

import (
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"path"
	"strings"

	"example.com/kiln/api/e2b/internal/protocol"
	"example.com/kiln/sandbox/wire"
)

// The contents of files go by plain HTTP.
func (h *Handler) addTransferRoutes() {
	for method, serve := range map[string]func(call, http.ResponseWriter, *http.Request) error{"GET": call.download, "POST": call.upload} {
		h.mux.HandleFunc(method+" /files", func(w http.ResponseWriter, r *http.Request) {
			if err := serve(callOf(r.Context()), w, r); err != nil {
				protocol.WriteProblem(w, h.explain(r.Context(), err))
			}
		})
	}
}

func (c call) download(w http.ResponseWriter, r *http.Request) error {
	file, content, err := c.files().Download(r.Context(), c.resolve(r.URL.Query().Get("path")))
	if err != nil {
		return err
	}
	defer content.Close()
	// A browser can follow a signed URL, which may have the dashboard's origin.
	w.Header().Set("Content-Security-Policy", "sandbox")
	w.Header().Set("Content-Type", cmp.Or(mime.TypeByExtension(path.Ext(file.Name)), "application/octet-stream"))
	w.Header().Set("Content-Disposition", mime.FormatMediaType("inline", map[string]string{"filename": file.Name}))
	if _, err := io.Copy(w, content); err != nil {
		panic(http.ErrAbortHandler) // Otherwise a part could pass for the whole file.
	}
	return nil
}

type uploaded struct {
	Name     string            `json:"name"`
	Type     string            `json:"type"`
	Path     string            `json:"path"`
	Metadata map[string]string `json:"metadata,omitempty"`
}

const maxUploadedFiles = 100_000

func (c call) upload(w http.ResponseWriter, r *http.Request) error {
	metadata, err := metadataOf(r.Header)
	if err != nil {
		return err
	}
	next, err := filesOf(r)
	if err != nil {
		return err
	}
	var written []uploaded
	for {
		name, content, err := next()
		switch {
		case errors.Is(err, io.EOF):
			if err = c.Confirm(r.Context()); err == nil {
				protocol.WriteJSON(w, http.StatusOK, written)
			}
			return err
		case err != nil:
			return unreadable(err)
		case len(written) == maxUploadedFiles:
			return protocol.Refusal(http.StatusRequestEntityTooLarge, "the request has more than the maximum of %d files", maxUploadedFiles)
		}
		// A signature covers only the query's path, so that must win.
		file, err := c.write(r.Context(), cmp.Or(r.URL.Query().Get("path"), name), content, metadata)
		if err != nil {
			return err
		}
		written = append(written, file)
	}
}

func (c call) write(ctx context.Context, name string, content io.Reader, metadata map[string]string) (uploaded, error) {
	if name == "" {
		return uploaded{}, protocol.Refusal(http.StatusBadRequest, "path: is missing; give it in the query, or as the part's filename")
	}
	file, err := c.files().Upload(ctx, c.resolveClean(name), requestBody{content}, metadata)
	return uploaded{Name: file.Name, Type: "file", Path: entryOf(file).Path, Metadata: file.Attributes}, err
}

func unreadable(cause error) error {
	return protocol.Refusal(http.StatusBadRequest, "the request's body cannot be read: %v", cause)
}

// requestBody makes a failure to read the client's fault.
type requestBody struct{ io.Reader }

func (b requestBody) Read(buffer []byte) (int, error) {
	n, err := b.Reader.Read(buffer)
	if err != nil && !errors.Is(err, io.EOF) {
		err = unreadable(err)
	}
	return n, err
}

// filesOf returns a function that gives each file of an upload, and then io.EOF. A file may have no name.
func filesOf(r *http.Request) (next func() (name string, content io.Reader, err error), err error) {
	var body io.Reader = r.Body
	switch encoding := strings.ToLower(r.Header.Get("Content-Encoding")); encoding {
	case "", "identity":
	case "gzip":
		if body, err = gzip.NewReader(body); err != nil {
			return nil, unreadable(err)
		}
	default:
		return nil, protocol.Unsupported("Content-Encoding", "use gzip or none")
	}
	mediaType, parameters, _ := mime.ParseMediaType(r.Header.Get("Content-Type")) // Anything else is the file itself.
	if mediaType != "multipart/form-data" {
		return func() (_ string, content io.Reader, err error) {
			if content, body = body, nil; content == nil {
				err = io.EOF
			}
			return "", content, err
		}, nil
	}
	parts := multipart.NewReader(body, parameters["boundary"])
	return func() (string, io.Reader, error) {
		for {
			part, err := parts.NextPart()
			// A body that is cut short gives an error that wraps io.EOF, which must not pass for the end.
			if err != nil && err != io.EOF {
				return "", nil, errors.New(err.Error())
			}
			if err != nil {
				return "", nil, err
			}
			if part.FormName() == "file" {
				// Part.FileName would drop the directories.
				_, disposition, _ := mime.ParseMediaType(part.Header.Get("Content-Disposition"))
				return disposition["filename"], part, nil
			}
		}
	}, nil
}

func metadataOf(header http.Header) (map[string]string, error) {
	metadata, size := map[string]string{}, 0
	for name := range header {
		if key, ok := strings.CutPrefix(strings.ToLower(name), "x-metadata-"); ok {
			metadata[key] = strings.ToValidUTF8(header.Get(name), "\uFFFD")
			size += len(key) + len(metadata[key])
		}
	}
	if size > wire.MaxAttributeBytes {
		return nil, protocol.Refusal(http.StatusBadRequest, "metadata: is larger than the maximum of %d bytes", wire.MaxAttributeBytes)
	}
	return metadata, nil
}
