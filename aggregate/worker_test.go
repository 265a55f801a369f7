package aggregate

import (
	"testing"
	"time"
)

func TestARoundSpreadsItsSketchesOverItsSpan(t *testing.T) {
	round, start := sketchRound{cost: time.Millisecond}, time.Now()
	for second := range 30 {
		// Those that come meanwhile wait for the next round.
		if due := round.take(start.Add(time.Duration(second)*time.Second), 3000+second); due < 99 || due > 101 {
			t.Fatalf("%d of 3,000 sketches are due in second %d of 30", due, second)
		}
	}
	if due := round.take(start.Add(30*time.Second), 20); due != 20 {
		t.Errorf("%d of 20 cheap sketches are due at once", due)
	}
}
