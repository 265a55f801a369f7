package ingest

import (
	"bytes"
	"encoding/json"
	"testing"

	"viewtally/internal/event"
)

// FuzzLine holds the parser against encoding/json, and the weight of a line against its encoded size.
func FuzzLine(f *testing.F) {
	for _, line := range []string{
		`{"videoId":1}`,
		"{\"\":\"\x00\\b\"}",
		`{"videoId":"a\u00e9\n","userId":"\ud83d\ude00","sessionId":null}`,
		`{"videoId":"v","playbackId":-0,"ip":"::1","kind":"like","time":"1970-01-01T00:00:00Z","location":{"lat":-1e1,"lon":0.05},"userAgent":"x"}`,
		`{"video\u0049d":"v","x":[1,{"y":"\\ud800"}]}`,
	} {
		f.Add([]byte(line))
	}
	f.Fuzz(func(t *testing.T, line []byte) {
		var reader fieldReader
		var beacon claim
		if reader.readBeacon(line, &beacon) == nil && !json.Valid(line) {
			t.Fatal("a beacon that is not JSON was accepted")
		}
		const now = 1 << 42
		c := claim{Event: event.Event{Time: now, ReceivedAt: now}}
		if reader.readLine(line, &c) != nil {
			return
		}
		var fields map[string]any
		decoder := json.NewDecoder(bytes.NewReader(line))
		decoder.UseNumber()
		if err := decoder.Decode(&fields); err != nil || !json.Valid(line) {
			t.Fatalf("a line that is not JSON was accepted: %v", err)
		}
		for name, got := range map[string][]byte{"videoId": c.Video, "userId": c.User, "sessionId": c.session} {
			text, _ := fields[name].(string)
			if number, ok := fields[name].(json.Number); ok {
				text = number.String()
			}
			if want, _ := event.NormalizeID([]byte(text)); text != "" && !bytes.Equal(got, want) {
				t.Errorf("%s is %q, want %q", name, got, want)
			}
		}
		c.Viewer, c.Network, c.Playback = 1, 1, 1
		if size := len(event.AppendEvent(nil, &c.Event)); size > len(line)+lineWeight {
			t.Errorf("a line of %d bytes encodes to %d", len(line), size)
		}
	})
}
