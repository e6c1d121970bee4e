package live

import (
	"net/url"
	"testing"
)

func TestARedirectCannotLeaveItsPort(t *testing.T) {
	inside := &url.URL{Scheme: "http", Host: "localhost:8000", Path: "/a/b"}
	for location, want := range map[string]string{
		"": "", "c/?q=1": "/a/c/?q=1", "/": "/", "http://127.0.0.1:8000/x": "/x",
		"../../../../exec": "/exec", "/%2e%2e/%2E%2e/exec": "/exec", `/..\..\exec`: "/..%5C..%5Cexec", "/%252e%252e/x": "/%252e%252e/x",
		"//kiln.example.com/v1/jobs": "", "http://localhost:8080/v1/jobs": "", "http://kiln.example.com:8000/": "", "javascript:alert(1)": "",
	} {
		if got := redirectWithin(location, inside); got != want {
			t.Errorf("%q leads to %q, want %q", location, got, want)
		}
	}
}
