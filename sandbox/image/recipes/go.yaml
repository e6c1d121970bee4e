# Go, with its standard library and testify already compiled.
from: base
apt:
  - golang-go
  - golang-github-stretchr-testify-dev
  - gcc # For cgo and -race.
  - libc6-dev
env:
  - GOTOOLCHAIN=local
  - GOCACHEPROG=/opt/go/layered-cache
files:
  # The module of a job that brings none.
  /opt/go/default.mod: |
    module solution

    go 1.24

    require (
    	github.com/davecgh/go-spew v1.1.1
    	github.com/pmezard/go-difflib v1.0.0
    	github.com/stretchr/testify v1.10.0
    	gopkg.in/yaml.v3 v3.0.1
    )

    replace (
    	github.com/davecgh/go-spew => /opt/go/modules/github.com/davecgh/go-spew
    	github.com/pmezard/go-difflib => /opt/go/modules/github.com/pmezard/go-difflib
    	github.com/stretchr/testify => /opt/go/modules/github.com/stretchr/testify
    	gopkg.in/yaml.v3 => /opt/go/modules/gopkg.in/yaml.v3
    )
  /opt/go/layered-cache.go: |
    // A build cache that reads the image's and writes the job's own. `go doc cmd/go/internal/cacheprog` has the protocol.
    package main

    import (
    	"encoding/hex"
    	"encoding/json"
    	"fmt"
    	"log"
    	"os"
    	"path/filepath"
    	"time"
    )

    type request struct {
    	ID, BodySize       int64
    	Command            string
    	ActionID, OutputID []byte
    }

    type response struct {
    	ID, Size      int64
    	Err, DiskPath string
    	KnownCommands []string
    	Miss          bool
    	OutputID      []byte
    	Time          time.Time
    }

    // An action is a symbolic link to its output, which is named by its id.
    func actionPath(dir string, r request) string { return fmt.Sprintf("%s/%x-a", dir, r.ActionID) }

    func get(r request, layers ...string) response {
    	for _, dir := range layers {
    		name, err := os.Readlink(actionPath(dir, r))
    		if err != nil {
    			continue
    		}
    		output := filepath.Join(dir, name)
    		if info, err := os.Stat(output); err == nil {
    			id, _ := hex.DecodeString(name)
    			return response{OutputID: id, Size: info.Size(), Time: info.ModTime(), DiskPath: output}
    		}
    	}
    	return response{Miss: true}
    }

    func put(r request, body []byte, dir string) response {
    	name := hex.EncodeToString(r.OutputID)
    	draft := fmt.Sprintf("%s/%d.draft", dir, os.Getpid())
    	for _, err := range []error{
    		os.MkdirAll(dir, 0o755),
    		os.WriteFile(draft, body, 0o755), os.Rename(draft, filepath.Join(dir, name)),
    		os.Symlink(name, draft), os.Rename(draft, actionPath(dir, r)),
    	} {
    		if err != nil {
    			return response{Err: err.Error()}
    		}
    	}
    	return response{DiskPath: filepath.Join(dir, name)}
    }

    func main() {
    	own := filepath.Join(os.Getenv("HOME"), ".cache/go-layer")
    	requests, responses := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
    	answer := response{KnownCommands: []string{"get", "put"}}
    	for responses.Encode(answer) == nil {
    		var r request
    		if requests.Decode(&r) != nil {
    			return
    		}
    		var body []byte
    		if r.BodySize > 0 {
    			if err := requests.Decode(&body); err != nil {
    				log.Fatal(err)
    			}
    		}
    		if r.Command == "put" {
    			answer = put(r, body, own)
    		} else {
    			answer = get(r, "/opt/go/cache", own)
    		}
    		answer.ID = r.ID
    	}
    }
run:
  - |
    for module in github.com/davecgh/go-spew github.com/pmezard/go-difflib github.com/stretchr/testify gopkg.in/yaml.v3; do
      mkdir -p "/opt/go/modules/$module"
      cp -RL "/usr/share/gocode/src/$module/." "/opt/go/modules/$module"
      printf 'module %s\n\ngo 1.17\n' "$module" >"/opt/go/modules/$module/go.mod"
    done
  # The cache program is the first thing built. Running a test also stores what vet learns of its imports.
  - |
    mkdir /tmp/warm && cd /tmp/warm
    GOCACHEPROG= go build -ldflags='-s -w' -o /opt/go/layered-cache /opt/go/layered-cache.go
    cp /opt/go/default.mod go.mod
    echo 'package warm; import (_ "github.com/stretchr/testify/require"; _ "github.com/stretchr/testify/suite")' >warm_test.go
    go build std
    go test .
    mv "$HOME/.cache/go-layer" /opt/go/cache
    # With this list, the compiler and the linker can be run without the go command.
    go list -deps -export -f '{{with .Export}}packagefile {{$.ImportPath}}={{.}}{{end}}' \
      std github.com/stretchr/testify/require github.com/stretchr/testify/suite >/opt/go/importcfg
    if grep -v =/opt/go/cache/ /opt/go/importcfg; then exit 1; fi
    ln -s "$(go env GOTOOLDIR)" /opt/go/tools
