package judge0

import (
	"cmp"
	"encoding/base64"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"

	"example.com/kiln/jobs"
	"example.com/kiln/store"
)

const (
	// maxFields is well above the number of fields that there are.
	maxFields = 100
	// maxBatchTextBytes bounds the outputs and inputs that one answer about a batch holds.
	maxBatchTextBytes = 128 << 20
)

var (
	defaultFields = []string{"token", "status", "stdout", "stderr", "compile_output", "message", "time", "memory"}
	// inputFields are read from the job itself, and only when they are asked for.
	inputFields = []string{"source_code", "stdin", "expected_output"}

	errNotText = refusal(http.StatusBadRequest, "the submission holds bytes that are not UTF-8; ask with base64_encoded=true")
)

func (h *handler) show(r request) (int, any, error) {
	view, err := h.newView(r)
	if err != nil {
		return 0, nil, err
	}
	shown, err := view.showToken(r.PathValue("token"))
	return http.StatusOK, shown, err
}

func (h *handler) showBatch(r request) (int, any, error) {
	tokens := splitList(cmp.Or(r.parameters.Get("tokens"), r.Header.Get("tokens")), maxBatchSize)
	view, err := h.newView(r)
	if err != nil {
		return 0, nil, err
	}
	if err := checkBatchSize(len(tokens)); err != nil {
		return 0, nil, err
	}
	submissions := make([]any, len(tokens))
	size := 0
	for i, token := range tokens {
		shown, err := view.showToken(token)
		if errors.Is(err, store.ErrNotFound) {
			continue
		}
		if err != nil {
			return 0, nil, err
		}
		submissions[i] = shown
		size += textBytes(shown)
		if size > maxBatchTextBytes {
			return 0, nil, refusal(http.StatusBadRequest, "these submissions hold more than the maximum of %d MiB; ask for fewer tokens or fields", maxBatchTextBytes>>20)
		}
	}
	return http.StatusOK, map[string]any{"submissions": submissions}, nil
}

func textBytes(shown map[string]any) (size int) {
	for _, value := range shown {
		if value, isText := value.(string); isText {
			size += len(value)
		}
	}
	return size
}

// splitList splits at commas and spaces. It stops after most+1 items, which is enough for the caller to refuse the
// list.
func splitList(list string, most int) (items []string) {
	for item := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' || r == ' ' }) {
		items = append(items, item)
		if len(items) > most {
			break
		}
	}
	return items
}

// view shows submissions as one request asks.
type view struct {
	*handler
	request
	// fields is nil for all of them.
	fields []string
}

func (h *handler) newView(r request) (view, error) {
	v := view{handler: h, request: r, fields: splitList(r.parameters.Get("fields"), maxFields)}
	switch {
	case len(v.fields) > maxFields:
		return v, refusal(http.StatusBadRequest, "fields has more than the maximum of %d names", maxFields)
	case len(v.fields) == 0:
		v.fields = defaultFields
		return v, nil
	case slices.Contains(v.fields, "*"):
		v.fields = nil
		return v, nil
	}
	known := valuesOf(jobs.Result{}, options{})
	unknown := slices.DeleteFunc(slices.Clone(v.fields), func(field string) bool {
		_, ok := known[field]
		return ok || slices.Contains(inputFields, field)
	})
	if len(unknown) > 0 {
		return v, refusal(http.StatusBadRequest, "invalid fields: [%.200s]", strings.Join(unknown, ", "))
	}
	return v, nil
}

func (v view) wants(field string) bool { return v.fields == nil || slices.Contains(v.fields, field) }

func (v view) showToken(token string) (map[string]any, error) {
	result, err := v.Gate.Store.Result(v.Context(), v.caller.Tenant.ID, idOf(token))
	if err != nil {
		return nil, err
	}
	return v.show(result)
}

func (v view) show(result jobs.Result) (map[string]any, error) {
	var kept metadata
	if err := json.Unmarshal(result.Metadata, &kept); err != nil || kept.Judge0 == nil {
		return nil, store.ErrNotFound // It is a job, but no submission.
	}
	values := valuesOf(result, *kept.Judge0)
	if err := v.addInputs(values, result.ID); err != nil {
		return nil, err
	}
	for field, value := range values {
		data, isText := value.([]byte)
		switch {
		case !v.wants(field):
			delete(values, field)
		case !isText:
		case len(data) == 0:
			values[field] = nil
		case v.flag("base64_encoded"):
			values[field] = base64.StdEncoding.EncodeToString(data)
		case utf8.Valid(data):
			values[field] = string(data)
		default:
			return nil, errNotText
		}
	}
	return values, nil
}

func (v view) addInputs(values map[string]any, id string) error {
	if !slices.ContainsFunc(inputFields, v.wants) {
		return nil
	}
	job, err := v.Gate.Store.Job(v.Context(), v.caller.Tenant.ID, id)
	if err != nil {
		return err
	}
	for i, content := range []*jobs.Content{job.Code, job.Stdin, job.ExpectedStdout} {
		switch field := inputFields[i]; {
		case content == nil || !v.wants(field):
			values[field] = nil
		case content.Blob == "":
			values[field] = content.Data
		default:
			// A blob may be purged before its job is.
			values[field], err = v.Gate.Store.Blob(v.Context(), v.caller.Tenant.ID, content.Blob)
			if err != nil && !errors.Is(err, store.ErrNotFound) {
				return err
			}
		}
	}
	return nil
}

// valuesOf returns every field but the inputs. Text that may need base64 is a []byte.
func valuesOf(result jobs.Result, o options) map[string]any {
	outcome := outcomeOf(result)
	language, _ := findLanguage(allLanguages, float64(o.LanguageID))
	compileOutput := result.CompileOutput
	if outcome.status == compilationError && (result.Status == jobs.StatusCompileTimeout || compileOutput == "") {
		compileOutput += result.Message
	}
	values := map[string]any{
		"token": tokenOf(result.ID), "status": statuses[outcome.status-1], "status_id": outcome.status,
		"stdout": result.StdoutBytes(), "stderr": result.StderrBytes(), "compile_output": []byte(compileOutput), "message": []byte(outcome.message),
		"exit_code": outcome.exitCode, "exit_signal": outcome.signal, "time": nil, "wall_time": nil, "memory": nil,
		"created_at": timestamp(result.CreatedAt), "finished_at": timestamp(result.FinishedAt),

		"language_id": o.LanguageID, "language": language,
		"cpu_time_limit": seconds(o.CPUTimeLimit), "cpu_extra_time": seconds(o.CPUExtraTime), "wall_time_limit": seconds(o.WallTimeLimit),
		"memory_limit": o.MemoryLimit, "stack_limit": o.StackLimit, "max_processes_and_or_threads": o.MaxProcesses,
		"max_file_size": o.MaxFileSize, "number_of_runs": o.NumberOfRuns,
		"compiler_options": orNull(o.CompilerOptions), "command_line_arguments": orNull(o.CommandLineArguments),

		"additional_files": nil, "callback_url": nil, "redirect_stderr_to_stdout": false, "enable_network": false,
		"enable_per_process_and_thread_time_limit": false, "enable_per_process_and_thread_memory_limit": false,
	}
	if o.CallbackURL != "" {
		values["callback_url"] = o.CallbackURL
	}
	if usage := result.Usage; outcome.ran {
		values["time"], values["wall_time"] = seconds(number(usage.CPUMS)/1000), seconds(number(usage.WallMS)/1000)
		values["memory"] = usage.PeakMemoryBytes >> 10
	}
	return values
}

// seconds formats n as Judge0 does: as a string with a decimal point.
func seconds(n number) string {
	text := strconv.FormatFloat(float64(n), 'f', -1, 64)
	if !strings.Contains(text, ".") {
		text += ".0"
	}
	return text
}

func orNull(value text) any {
	if value == "" {
		return nil
	}
	return value
}

func timestamp(t time.Time) any {
	if t.IsZero() {
		return nil
	}
	return t.UTC().Format("2006-01-02T15:04:05.000Z")
}
