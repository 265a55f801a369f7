package feeds

import (
	"testing"

	"viewtally/internal/tally"
)

func TestViewersReadSketchesOnlyWhereARowHasOne(t *testing.T) {
	watched := &watchedStore{Store: openPebble(t)}
	w := newWorld(t, watched)
	w.view("small", w.now(), 5)
	w.view("large", w.now(), len(shards)*tally.ListedViewers)
	w.flush()
	// Both read their rows twice: for the views, and for the viewers.
	for video, want := range map[string]int64{"small": 2, "large": 3} {
		watched.rowReads.Store(0)
		w.get("videos/" + video + "/viewers")
		if got := watched.rowReads.Load(); got != want {
			t.Errorf("%s: got %d reads, want %d", video, got, want)
		}
	}
}
