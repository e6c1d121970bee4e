package main

import (
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/hibiken/asynq"
	collectorpb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"example.com/kiln/cmd/kiln/kilntest"
	"example.com/kiln/jobs"
	"example.com/kiln/jobs/queue"
)

// collector receives OTLP over HTTP.
type collector struct {
	mu    sync.Mutex
	spans []*tracepb.Span
}

func (c *collector) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var request collectorpb.ExportTraceServiceRequest
	if body, err := io.ReadAll(r.Body); err != nil || r.URL.Path != "/v1/traces" || proto.Unmarshal(body, &request) != nil {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, resource := range request.ResourceSpans {
		for _, scope := range resource.ScopeSpans {
			c.spans = append(c.spans, scope.Spans...)
		}
	}
}

// await returns a trace's spans once it has count, and a sorted list of "parent > child".
func (c *collector) await(t *testing.T, trace string, count int) (spans []*tracepb.Span, edges []string) {
	t.Helper()
	kilntest.Eventually(t, fmt.Sprint("the trace has ", count, " spans"), func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		spans = slices.DeleteFunc(slices.Clone(c.spans), func(span *tracepb.Span) bool { return hex.EncodeToString(span.TraceId) != trace })
		return len(spans) >= count
	})
	names := map[string]string{callerSpan: "caller"}
	for _, span := range spans {
		names[hex.EncodeToString(span.SpanId)] = span.Name
	}
	for _, span := range spans {
		edges = append(edges, names[hex.EncodeToString(span.ParentSpanId)]+" > "+span.Name)
	}
	slices.Sort(edges)
	return spans, edges
}

const callerSpan = "00f067aa0ba902b7"

func TestATraceGoesFromTheCallerToTheWebhook(t *testing.T) {
	kilntest.NeedSandboxes(t)
	var received collector
	server := httptest.NewServer(&received)
	t.Cleanup(server.Close)
	stack := kilntest.UpWith(t, []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + server.URL, "OTEL_BSP_SCHEDULE_DELAY=50"}, "--slots", "0", "--webhook-allow", "127.0.0.1")
	stack.Command("worker", "--slots", "1").Start(t).AwaitLog("ready")
	hook, nextHook := receiveHooks(t)
	traceparent := func(trace string) string { return "00-" + trace + "-" + callerSpan + "-01" }
	post := func(path, header, body string) int {
		request := must(http.NewRequest(http.MethodPost, stack.Vars["KILN_URL"]+path, strings.NewReader(body)))
		request.Header.Set("Authorization", "Bearer "+stack.Vars["KILN_TOKEN"])
		request.Header.Set("traceparent", header)
		request.Close = true
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		return response.StatusCode
	}
	ran := []string{"caller > kiln.admit", "kiln.admit > kiln.attempt", "kiln.admit > kiln.queue"}
	const job = `{"language": "bash", "code": "echo private; exit 1", "name": "private"`

	for i, submit := range []func(header string){
		func(header string) { post("/v1/jobs", header, job+`, "webhook": {"url": "`+hook+`/private"}}`) },
		func(header string) {
			redis := must(queue.Open(t.Context(), stack.Vars["KILN_REDIS_URL"], nil))
			defer redis.Close()
			batch := `{"jobs": [` + job + `}], "webhook": {"url": "` + hook + `"}}`
			must(redis.Client.Enqueue(asynq.NewTaskWithHeaders("kiln:submit", []byte(batch), map[string]string{"traceparent": header}), asynq.Queue("kiln:submit")))
		},
	} {
		trace := fmt.Sprintf("%032x", i+1)
		submit(traceparent(trace))
		call := nextHook()
		call.answer <- http.StatusOK
		spans, edges := received.await(t, trace, 4)
		if !slices.Equal(edges, append(ran, "kiln.admit > kiln.webhook")) {
			t.Errorf("the trace is %q", edges)
		}
		for _, span := range spans {
			sent := "00-" + trace + "-" + hex.EncodeToString(span.SpanId) + "-01"
			switch text := span.String(); {
			case strings.Contains(text, "private"), span.Status.GetCode() == tracepb.Status_STATUS_CODE_ERROR,
				span.Name == "kiln.attempt" && !strings.Contains(text, "runtime_error"),
				span.Name == "kiln.webhook" && call.Header.Get("traceparent") != sent:
				t.Errorf("the receiver got %q, and a span is %s", call.Header.Get("traceparent"), text)
			}
		}
	}

	step := strings.Repeat("5", 32)
	post("/v1/sandboxes/"+must(stack.Client.OpenSandbox(t.Context(), jobs.Job{})).ID+"/exec", traceparent(step), job+"}")
	if _, edges := received.await(t, step, 3); !slices.Equal(edges, ran) {
		t.Errorf("a step's trace is %q", edges)
	}
	refused := strings.Repeat("6", 32)
	post("/v1/jobs", traceparent(refused), `{"language": "private"}`)
	if spans, _ := received.await(t, refused, 1); spans[0].Status.GetCode() != tracepb.Status_STATUS_CODE_ERROR || strings.Contains(spans[0].String(), "private") {
		t.Errorf("a refusal's span is %s", spans[0])
	}
	if status := post("/v1/jobs", "00-nonsense", job+"}"); status/100 != 2 {
		t.Errorf("with a malformed traceparent: %d", status)
	}
}
