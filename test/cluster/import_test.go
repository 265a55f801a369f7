//go:build integration

package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"viewtally/internal/testserver"
)

func TestImportAndVerifyThroughAnyEdge(t *testing.T) {
	in := install(t, "", "")
	first, second := in.startEdge(), in.startEdge()
	in.startWorker()
	lines := []byte("video_id,user_id,time\n")
	for i := range 25_000 {
		lines = fmt.Appendf(lines, "v%d,u%d,%d\n", i%100, i, 1_700_000_000+i)
	}
	file := filepath.Join(t.TempDir(), "views.csv")
	if err := os.WriteFile(file, lines, 0o600); err != nil {
		t.Fatal(err)
	}
	expect := func(edge *testserver.Server, want string, args ...string) {
		t.Helper()
		if output, code := testserver.Run(t, append(args, "--url", edge.URL, "--token", testserver.Token)...); code != 0 || !strings.Contains(output, want) {
			t.Fatalf("%q: want %q, got exit %d:\n%s", args, want, code, output)
		}
	}
	expect(first, "Imported 25,000 events", "import", "views", file)
	expect(second, "Imported 0 events", "import", "views", file)
	second.WantCount("v7", "views", 250)
	expect(first, "25,000 archived events", "verify")
}
