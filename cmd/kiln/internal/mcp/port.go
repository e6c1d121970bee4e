package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"example.com/kiln/jobs"
)

const (
	maxBodyBytes   = 8 << 20
	requestTimeout = 30 * time.Second
)

// portClient follows no redirect, since the sandbox would choose where the API key goes next.
var portClient = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

type requestInput struct {
	inSandbox
	Port    int               `json:"port"`
	Path    string            `json:"path,omitempty" jsonschema:"with any query"`
	Method  string            `json:"method,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
	Body    string            `json:"body,omitempty"`
}

func (s *server) request(ctx context.Context, input requestInput) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	method := strings.ToUpper(cmp.Or(input.Method, http.MethodGet))
	request, err := s.Client.PortRequest(ctx, input.Sandbox, input.Port, method, input.Path, strings.NewReader(input.Body))
	if err != nil {
		return "", err
	}
	// A proxy in front of kiln might resolve these, and so send the key to another of kiln's routes.
	if slices.Contains(strings.Split(request.URL.Path, "/"), "..") {
		return "", errors.New(`the path cannot have a ".." in it`)
	}
	for name, value := range input.Headers {
		if strings.EqualFold(name, "Authorization") {
			return "", errors.New("the Authorization header carries kiln's own key; use curl in sandbox_run")
		}
		request.Header.Set(name, value)
	}
	response, err := portClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	return s.describeResponse(response), nil
}

func (s *server) describeResponse(response *http.Response) string {
	var head strings.Builder
	_ = response.Header.Write(&head) // A builder takes all.
	var warnings []string
	body, err := io.ReadAll(io.LimitReader(response.Body, maxBodyBytes+1))
	if err != nil {
		warnings = append(warnings, "the body did not end: "+err.Error())
	}
	if len(body) > maxBodyBytes {
		warnings = append(warnings, fmt.Sprintf("only the first %d MiB of the body were read", maxBodyBytes>>20))
	}
	headers := s.outputs.excerpt(jobs.AsText([]byte(response.Status+"\n"+toLF(head.String()))), maxStreamBytes)
	return describeWarnings(warnings) + headers + "\n" + s.outputs.firstPage(jobs.AsText(body))
}
