package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"example.com/kiln/cmd/kiln/internal/cliflag"
	"example.com/kiln/cmd/kiln/internal/doctor"
	"example.com/kiln/cmd/kiln/internal/term"
	"example.com/kiln/cmd/kiln/kilntest"
	"example.com/kiln/sandbox/image"
	"example.com/kiln/store"
)

// surface is a set of things that other people's programs rely on, each as one line.
type surface map[string]bool

func (s surface) add(format string, args ...any) { s[fmt.Sprintf(format, args...)] = true }

// TestNothingPublicDisappears fails for each line of testdata/surface that is no longer true.
// With -record it adds the lines that are new. It never takes one out.
func TestNothingPublicDisappears(t *testing.T) {
	for name, survey := range map[string]func(*testing.T, surface){
		"commands": surveyCommands, "server": surveyServer, "go": surveyGoAPI, "python": surveyPythonClient,
	} {
		t.Run(name, func(t *testing.T) {
			path, now := filepath.Join("testdata/surface", name+".txt"), surface{}
			survey(t, now)
			recorded := must(os.ReadFile(path))
			for line := range strings.Lines(string(recorded)) {
				line = strings.TrimSpace(line)
				if !now[line] {
					t.Errorf("this is gone: %s", line)
				}
				now[line] = true
			}
			if *record {
				writeRecord(t, path, []byte(strings.Join(slices.Sorted(maps.Keys(now)), "\n")+"\n"))
			}
		})
	}
}

func surveyCommands(_ *testing.T, s surface) {
	var visit func(cmd *cobra.Command)
	visit = func(cmd *cobra.Command) {
		path := cmd.CommandPath()
		s.add("%s", path)
		for _, alias := range cmd.Aliases {
			s.add("%s, also %s", path, alias)
		}
		note := func(flag *pflag.Flag) {
			s.add("%s --%s, or %s", path, flag.Name, cliflag.Variable(flag.Name))
			if flag.Shorthand != "" {
				s.add("%s --%s, or -%s", path, flag.Name, flag.Shorthand)
			}
		}
		cmd.LocalFlags().VisitAll(note)
		cmd.InheritedFlags().VisitAll(note)
		for _, child := range cmd.Commands() {
			visit(child)
		}
	}
	visit(newRootCommand(&term.Terminal{}))

	// What --json prints, where that is no answer of the API's.
	for command, printed := range map[string]any{"tenant": store.Tenant{}, "key": store.Key{}, "image": image.Info{}, "doctor": doctor.Finding{}} {
		for _, field := range reflect.VisibleFields(reflect.TypeOf(printed)) {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
				s.add("kiln %s prints %s", command, name)
			}
		}
	}
}

// The routes that /openapi.json leaves out. With no body and no such id, each still answers in its own way.
var undescribedRoutes = []string{
	"POST /sandboxfusion/KEY/run_code", "GET /sandboxfusion/KEY/v1/ping",
	"POST /judge0/submissions", "POST /judge0/submissions/batch", "GET /judge0/submissions/batch",
	"GET /judge0/languages", "GET /judge0/languages/71", "GET /judge0/statuses", "GET /judge0/about", "GET /judge0/config_info",
	"GET /judge0/languages/all", "POST /judge0/authenticate", "POST /sandboxfusion/run_code",
}

func surveyServer(t *testing.T, s surface) {
	stack := kilntest.Up(t, "--slots", "0")
	token := stack.Vars["KILN_TOKEN"]
	request := func(route string) string {
		method, path, _ := strings.Cut(strings.Replace(route, "KEY", token, 1), " ")
		return bodyOf(t, method, stack.Vars["KILN_URL"]+path, token, "")
	}
	for name := range stack.Vars {
		s.add("env file has %s", name)
	}
	surveyOpenAPI(t, s, request("GET /openapi.json"))
	for _, route := range undescribedRoutes {
		unknown := regexp.MustCompile(` /\w+/`).FindString(route) + "KEY/no/such/route"
		if answer := request(route); answer != request(http.MethodGet+unknown) && !strings.Contains(answer, "no such route") {
			s.add("%s", route)
		}
	}
	for _, family := range regexp.MustCompile(`(?m)^# TYPE (kiln_.*)$`).FindAllStringSubmatch(request("GET /metrics"), -1) {
		s.add("metric %s", family[1])
	}
	surveyRedisTrequest(t, s, stack.Vars["KILN_REDIS_URL"])
}

// schema is as much of a JSON Schema as a caller's program depends on.
type schema struct {
	Ref        string `json:"$ref"`
	Type       any
	Enum       []any
	Items      *schema
	OneOf      []*schema
	AnyOf      []*schema
	Properties map[string]*schema
	// AdditionalProperties is a schema or a boolean.
	AdditionalProperties json.RawMessage
}

func (s surface) addSchema(place string, of *schema) {
	if of == nil {
		return
	}
	if of.Ref != "" {
		s.add("%s is %s", place, filepath.Base(of.Ref))
	}
	for _, kind := range strings.Fields(strings.Trim(fmt.Sprint(of.Type), "[]")) {
		if of.Type != nil && kind != "null" {
			s.add("%s is %s", place, kind)
		}
	}
	for _, value := range of.Enum {
		s.add("%s may be %v", place, value)
	}
	for _, form := range slices.Concat(of.OneOf, of.AnyOf) {
		s.addSchema(place, form)
	}
	s.addSchema(place+"[]", of.Items)
	var values *schema
	if json.Unmarshal(of.AdditionalProperties, &values) == nil {
		s.addSchema(place+".*", values)
	}
	for name, property := range of.Properties {
		before := len(s)
		s.addSchema(place+"."+name, property)
		if len(s) == before {
			s.add("%s.%s is anything", place, name)
		}
	}
}

func surveyOpenAPI(t *testing.T, s surface, text string) {
	type body struct {
		Content map[string]struct{ Schema *schema }
	}
	var document struct {
		Paths map[string]map[string]struct {
			Parameters []struct {
				Name, In string
				Schema   *schema
			}
			RequestBody body
			Responses   map[string]body
		}
		Components struct{ Schemas map[string]*schema }
	}
	if err := json.Unmarshal([]byte(text), &document); err != nil {
		t.Fatal(err)
	}
	for path, methods := range document.Paths {
		for method, operation := range methods {
			route := strings.ToUpper(method) + " " + path
			s.add("%s", route)
			for _, parameter := range operation.Parameters {
				s.addSchema(route+" "+parameter.In+" "+parameter.Name, parameter.Schema)
			}
			for mediaType, content := range operation.RequestBody.Content {
				s.addSchema(route+" body "+mediaType, content.Schema)
			}
			for mediaType, content := range operation.Responses["200"].Content {
				s.addSchema(route+" answer "+mediaType, content.Schema)
			}
		}
	}
	for name, component := range document.Components.Schemas {
		s.addSchema(name, component)
	}
}

// surveyRedisTask submits as a producer with a stock client does.
func surveyRedisTrequest(t *testing.T, s surface, url string) {
	const name, payload = "kiln:submit", `{"tenant": "default", "idempotency_key": "k", "name": "n", "defaults": {"command": ["true"]}, "jobs": [{}]}`
	connection := redis.NewClient(must(redis.ParseURL(url)))
	defer connection.Close()
	task := must(asynq.NewClientFromRedisClient(connection).Enqueue(asynq.NewTask(name, []byte(payload)), asynq.Queue(name), asynq.Retention(time.Hour)))
	kilntest.Eventually(t, "the task has a result", func() bool {
		task = must(asynq.NewInspectorFromRedisClient(connection).GetTaskInfo(name, task.ID))
		return len(task.Result) > 0
	})
	var result map[string]any
	if err := json.Unmarshal(task.Result, &result); err != nil {
		t.Fatal(err)
	}
	delete(result, "waiting")
	for field := range result {
		s.add("task %s gives %s", name, field)
	}
}
