// Package serve_test drives the real binary through its API, its signals and its limits.
package serve_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"viewtally/internal/httpapi"
	"viewtally/internal/testserver"
)

func TestMain(m *testing.M) { testserver.Main(m) }

var withToken = []string{"Authorization", "Bearer " + testserver.Token}

type reply struct {
	status int
	header http.Header
	body   string
}

// call sends one request. headers holds names and values in turn.
func call(t *testing.T, s *testserver.Server, method, path, body string, headers ...string) reply {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, s.URL+path, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := s.HTTP.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return reply{response.StatusCode, response.Header, string(text)}
}

// want fails the test unless the reply has the status and, if that is an error, is a problem whose detail holds each part.
func (r reply) want(t *testing.T, status int, parts ...string) {
	t.Helper()
	if r.status != status {
		t.Fatalf("got %d %.200s, want %d", r.status, r.body, status)
	}
	text := r.body
	if status >= 400 {
		var problem httpapi.Problem
		if err := json.Unmarshal([]byte(r.body), &problem); err != nil || problem.Status != status || r.header.Get("Content-Type") != "application/problem+json" {
			t.Fatalf("not a problem: %v %s", r.header, r.body)
		}
		if status == http.StatusServiceUnavailable && r.header.Get("Retry-After") == "" {
			t.Error("a 503 has no Retry-After")
		}
		text = problem.Detail
	}
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q does not hold %q", text, part)
		}
	}
}

// viewLines returns n lines for /events, each from a viewer of its own.
func viewLines(video, userPrefix string, n int) string {
	var lines bytes.Buffer
	for i := range n {
		fmt.Fprintf(&lines, `{"videoId":%q,"userId":"%s%d"}`+"\n", video, userPrefix, i)
	}
	return lines.String()
}

// metric returns the value of one series, spelled with its labels as /metrics does.
func metric(t *testing.T, s *testserver.Server, series string) float64 {
	t.Helper()
	admin := *s.Client
	admin.URL = s.AdminURL
	for line := range strings.Lines(call(t, &testserver.Server{Client: &admin}, "GET", "/metrics", "").body) {
		if text, ok := strings.CutPrefix(line, series+" "); ok {
			value, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
			if err != nil {
				t.Fatal(err)
			}
			return value
		}
	}
	t.Fatalf("there is no metric %s", series)
	return 0
}
