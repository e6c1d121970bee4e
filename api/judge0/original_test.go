package judge0

import (
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"syscall"
	"testing"

	"example.com/kiln/cmd/kiln/kilntest"
)

func TestJudge0sWays(t *testing.T) {
	const origin = "https://ide.example.com"
	stack := kilntest.Up(t, "--judge0-origin", "HTTPS://ide.example.com:443/")
	send := func(method, path, body string, header http.Header) (http.Header, string) {
		request := must(http.NewRequestWithContext(t.Context(), method, stack.Vars["KILN_URL"]+path, strings.NewReader(body)))
		request.Close, request.Header = true, header
		answer, err := http.DefaultClient.Do(request)
		if err != nil {
			panic(err)
		}
		defer answer.Body.Close()
		return answer.Header, answer.Status[:4] + string(must(io.ReadAll(answer.Body)))
	}
	expect := func(t *testing.T, path, contentType, body, want string) {
		t.Helper()
		header, got := send("POST", "/judge0/submissions"+path, body, http.Header{"X-Auth-Token": {stack.Vars["KILN_TOKEN"]}, "Content-Type": {contentType}, "Origin": {origin}})
		if !strings.Contains(got, want) || header.Get("Access-Control-Allow-Origin") != origin {
			t.Errorf("%s\ngot %.2000s with %v\nwant %s", body, got, header, want)
		}
	}

	t.Run("forms", func(t *testing.T) {
		expect(t, "", urlEncoded, "language_id=46&source_code=cat;echo+%26%26:&stdin=a&cpu_time_limit=&wait=true&fields=stdout", `201 {"stdout":"a\n"}`)
		expect(t, "?wait=true&fields=stdout", urlEncoded, `{"language_id": 46, "source_code": "echo 100%"}`, `201 {"stdout":"100%\n"}`)
		expect(t, "", urlEncoded, "language_id=46&source_code=:&memory_limit=much", `422 {"memory_limit":`)
		expect(t, "/batch", urlEncoded, "submissions[][language_id]=46&submissions[][source_code]=:&submissions[][language_id]=46", `"},{"source_code":["can't be blank"]}]`)
		contentType, body := multipartOf("language_id", "46", "source_code", "od -An -tx1", "stdin", "\xff")
		expect(t, "?wait=true&fields=stdout", contentType, body, `201 {"stdout":" ff\n"}`)
	})

	t.Run("timeout", func(t *testing.T) {
		expect(t, "?wait=true&fields=status_id,exit_code", urlEncoded, "language_id=46&source_code=sleep+60&wall_time_limit=0.2", `{"exit_code":0,"status_id":5}`)
	})

	t.Run("preflight", func(t *testing.T) {
		for _, c := range [][3]string{{"/judge0/submissions", origin, origin}, {"/judge0/submissions", origin + ".example.org", ""}, {"/v1/jobs", origin, ""}} {
			header, _ := send("OPTIONS", c[0], "", http.Header{
				"Origin": {c[1]}, "Access-Control-Request-Method": {"POST"}, "Access-Control-Request-Headers": {"content-type,x-auth-token"},
			})
			if got := header.Get("Access-Control-Allow-Origin"); got != c[2] {
				t.Errorf("%s from %s allows %q", c[0], c[1], got)
			}
		}
	})

	t.Run("verdicts", func(t *testing.T) {
		const accepted, exitedWithError = `"status_id":3`, `"status_id":11`
		for _, c := range []struct{ id, code, options, files, want string }{
			{"50", "#ifdef __OPTIMIZE__\n#error\n#endif\nmain() { puts(\"\"); return other(); }", "other.c", zipOf("other.c", "other() { return 0; }", "unused.c", "?"), accepted},
			{"54", "#include <bits/stdc++.h>\nusing namespace std;\nint data, size; int f() { data = 1; }\nint main() { f(); return size; }", "", "", accepted},
			{"54", "#include <iostream>\nint co_await; int main() {}", "-H", "", "! /usr/local/include/precompiled"},
			{"54", "#include <iostream>\nuint64_t n; int f() { n = 1; }\nint main() { f(); return __cplusplus != 201402; }", "", "", accepted},
			{"54", "int main() { return __cplusplus != 201703; }", "-std=c++17", "", accepted},
			{"60", "package main\nfunc main() { var p []*int; for i := 0; i < 2; i++ { p = append(p, &i) }; if p[0] != p[1] { panic(0) } }", "", "", accepted},
			{"62", "class Main { public static void main(String[] args) { assert false; } }", "", "", accepted},
			{"71", "import functools, sys\nsys.setrecursionlimit(10**6)\n@functools.lru_cache(None)\ndef f(n): return n and 1 + f(n - 1)\nf(20000)", "", "", accepted},
			{"71", "str(10**5000)", "", "", accepted},
			{"73", "fn main() { let async = std::env::args().count(); println!(\"{}\", async - 2); }", "", "", exitedWithError},
			{"73", "fn main() { let _ = async { 1 }; println!(\"{}\", std::env::args().count() - 2); }", "--edition 2018 -O", "", accepted},
		} {
			form := url.Values{
				"language_id": {c.id}, "source_code": {c.code}, "compiler_options": {c.options}, "additional_files": {c.files},
				"cpu_time_limit": {"300"}, "wall_time_limit": {"300"},
			}
			expect(t, "?wait=true&fields=status_id,compile_output,stderr", urlEncoded, form.Encode(), c.want)
		}
	})
}

func TestNoOriginIsAllowedByDefault(t *testing.T) {
	request, answer := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/judge0/about", nil), httptest.NewRecorder()
	request.Header.Set("Origin", "https://ide.example.com")
	allowOrigins(nil, http.NotFoundHandler()).ServeHTTP(answer, request)
	if got := answer.Header().Get("Access-Control-Allow-Origin"); got != "" {
		t.Errorf("it allows %s", got)
	}
}

func TestParseOrigin(t *testing.T) {
	for text, want := range map[string]string{
		"*": "*", "http://localhost:3000/": "http://localhost:3000", "https://*.example.com": "https://*.example.com",
		"example.com": "", "https://example.com/ide": "", "https://example*": "", "https://a@example.com": "", "": "",
	} {
		if got, err := ParseOrigin(text); got != want || (err == nil) == (want == "") {
			t.Errorf("%q: got %q, %v", text, got, err)
		}
	}
}

func TestOnlyATransientFaultIsWorthAnotherTry(t *testing.T) {
	h := &handler{Config: Config{Log: slog.New(slog.DiscardHandler)}}
	request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil)
	for err, want := range map[error]int{errors.New("a bug"): 500, syscall.ENOSPC: 503} {
		if got := h.explain(request, err).Status; got != want {
			t.Errorf("%v: %d", err, got)
		}
	}
}
