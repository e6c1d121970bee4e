// Package interpreter translates the calls of E2B's code interpreter. Each becomes a live process that passes it
// to the Jupyter kernels of the image code-interpreter, whose kernel_server.py describes its requests and events.
package interpreter

import (
	"log/slog"
	"net/http"

	"example.com/kiln/api/e2b/internal/protocol"
	"example.com/kiln/jobs"
)

// The SDKs ask for a sandbox with an interpreter by Template. It has Language.
const (
	Template = "code-interpreter-v1"
	Language = "ipython"
)

// ExecutePath is the one route that runs code.
const ExecutePath = "/execute"

// Paths are the patterns of the routes that Serve answers.
var Paths = []string{ExecutePath, "/contexts", "/contexts/"}

// Serve answers a request for a sandbox.
func Serve(w http.ResponseWriter, r *http.Request, box protocol.Sandbox, log *slog.Logger) {
	mux := http.NewServeMux()
	route := func(pattern string, serve func(http.ResponseWriter, *http.Request, protocol.Sandbox) error) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if err := serve(w, r, box); err != nil {
				Refuse(w, protocol.ExplainCall(r.Context(), log, err))
			}
		})
	}
	route("POST "+ExecutePath, execute)
	route("POST /contexts", createContext)
	route("GET /contexts", manageContexts("list"))
	route("DELETE /contexts/{id}", manageContexts("remove"))
	route("POST /contexts/{id}/restart", manageContexts("restart"))
	mux.ServeHTTP(w, r)
}

// Refuse answers with an error, which is plain text here.
func Refuse(w http.ResponseWriter, problem *jobs.Problem) {
	http.Error(w, problem.Detail, problem.Status)
}

func createContext(w http.ResponseWriter, r *http.Request, box protocol.Sandbox) error {
	var body struct {
		Language string `json:"language"`
		Cwd      string `json:"cwd"`
	}
	if err := protocol.ReadJSON(r, box.Tenant, 1<<20, &body); err != nil {
		return err
	}
	contexts, err := ask(r.Context(), box, request{Action: "create", Language: body.Language, Cwd: body.Cwd})
	if err == nil {
		protocol.WriteJSON(w, http.StatusOK, contexts[0])
	}
	return err
}

func manageContexts(action string) func(http.ResponseWriter, *http.Request, protocol.Sandbox) error {
	return func(w http.ResponseWriter, r *http.Request, box protocol.Sandbox) error {
		contexts, err := ask(r.Context(), box, request{Action: action, Context: r.PathValue("id")})
		if err == nil {
			protocol.WriteJSON(w, http.StatusOK, contexts)
		}
		return err
	}
}
