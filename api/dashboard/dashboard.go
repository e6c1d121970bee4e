// Package dashboard serves the files of kiln's web dashboard, which are in web/ as the
// browser gets them. They hold no data: the page asks for a key and calls the native routes with it.
package dashboard

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"embed"
	"fmt"
	"net/http"
	"path"
	"time"
)

// Path is where the dashboard is.
const Path = "/dashboard/"

//go:embed web
var files embed.FS

// policy lets only our own files run, and the page talk only to its own server.
// With no trusted types, a browser refuses to parse any string as markup or script.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// contentTypes replaces the host's MIME table, which may be wrong. A browser runs no module that has the wrong
// type.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8", ".js": "text/javascript; charset=utf-8", ".css": "text/css; charset=utf-8", ".svg": "image/svg+xml",
}

// Mount serves the dashboard under Path, and sends the root there.
func Mount(mux *http.ServeMux) {
	mux.HandleFunc("GET "+Path+"{file...}", serveFile)
	for _, pattern := range []string{"GET /{$}", "GET " + path.Clean(Path)} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, _ *http.Request) {
			// Like every address in the page it is relative, so a proxy may put kiln under a prefix.
			w.Header().Set("Location", "."+Path)
			w.WriteHeader(http.StatusFound)
		})
	}
}

func serveFile(w http.ResponseWriter, r *http.Request) {
	name := cmp.Or(r.PathValue("file"), "index.html")
	data, err := files.ReadFile("web/" + name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	header := w.Header()
	header.Set("Content-Type", contentTypes[path.Ext(name)])
	header.Set("Content-Security-Policy", policy)
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("Cache-Control", "no-cache")
	header.Set("ETag", fmt.Sprintf(`"%.12x"`, sha256.Sum256(data)))
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
}
