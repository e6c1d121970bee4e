package judge0

import (
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"example.com/kiln/jobs"
	"example.com/kiln/store"
)

// about gives the version of the protocol, by which Judge0's SDK picks its table of language ids.
var about = map[string]string{"version": "1.13.1", "homepage": "", "source_code": "", "maintainer": "kiln, which speaks Judge0's API"}

func (h *handler) allLanguages(request) (int, any, error) {
	var all []any
	for _, l := range h.languages {
		all = append(all, map[string]any{"id": l.ID, "name": l.Name, "is_archived": false})
	}
	return http.StatusOK, all, nil
}

func (h *handler) language(r request) (int, any, error) {
	id, _ := strconv.Atoi(r.PathValue("id")) // No language is 0.
	l, known := findLanguage(h.languages, float64(id))
	if !known {
		return 0, nil, store.ErrNotFound
	}
	shown := map[string]any{"id": l.ID, "name": l.Name, "is_archived": false, "source_file": nil, "compile_cmd": nil, "run_cmd": nil}
	recipe, err := h.Gate.Languages.Find(l.kiln)
	if err == nil && l.ID != multiFile {
		shown["source_file"], shown["run_cmd"] = slices.Min(slices.Collect(maps.Keys(recipe.Sources))), strings.Join(recipe.Run, " ")
		if recipe.Compile != nil {
			shown["compile_cmd"] = strings.Join(recipe.Compile, " ")
		}
	}
	return http.StatusOK, shown, err
}

// configInfo returns Judge0's defaults, and the maximums of the caller's tenant.
func (h *handler) configInfo(r request) (int, any, error) {
	most := r.caller.Tenant.MaxLimits.Over(h.Gate.Maximums).Over(jobs.DefaultMaximums)
	info := map[string]any{
		"allowed_languages_for_compile_options": []string{"C", "C++", "Go", "Java", "Rust"},
		"callbacks_max_tries":                   27, // Roughly: they go on for three days.
		"callbacks_timeout":                     15,
		"max_extract_size":                      maxExtractBytes >> 10,
		"max_queue_size":                        r.caller.Tenant.MaxQueued,
		"max_submission_batch_size":             maxBatchSize,
		"submission_cache_duration":             0,
	}
	for name, limit := range map[string]struct{ usual, most any }{
		"cpu_time_limit":               {defaults.CPUTimeLimit, most.CPUSeconds},
		"cpu_extra_time":               {defaults.CPUExtraTime, maxExtraSeconds},
		"wall_time_limit":              {defaults.WallTimeLimit, most.WallSeconds},
		"memory_limit":                 {defaults.MemoryLimit, most.MemoryMB << 10},
		"stack_limit":                  {defaults.StackLimit, stackKB(most.MemoryMB)},
		"max_processes_and_or_threads": {defaults.MaxProcesses, most.Pids},
		"max_file_size":                {defaults.MaxFileSize, most.OutputBytes >> 10},
		"number_of_runs":               {defaults.NumberOfRuns, defaults.NumberOfRuns},
	} {
		info[name], info["max_"+name] = limit.usual, limit.most
	}
	for _, name := range []string{
		"enable_wait_result", "enable_callbacks", "enable_compiler_options", "enable_command_line_arguments", "enable_additional_files", "enable_batched_submissions",
	} {
		info[name] = true
	}
	for _, name := range []string{
		"maintenance_mode", "use_docs_as_homepage", "redirect_stderr_to_stdout",
		"enable_submission_delete", "enable_network", "allow_enable_network",
		"enable_per_process_and_thread_time_limit", "allow_enable_per_process_and_thread_time_limit",
		"enable_per_process_and_thread_memory_limit", "allow_enable_per_process_and_thread_memory_limit",
	} {
		info[name] = false
	}
	return http.StatusOK, info, nil
}
