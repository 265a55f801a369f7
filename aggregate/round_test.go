package aggregate

import (
	"testing"
	"time"
)

func TestCostlySketchesAreSpreadOverARound(t *testing.T) {
	round, start, written := sketchRound{took: time.Minute}, time.Now(), 0
	for second := range 15 {
		// Those that come meanwhile wait for the next round.
		due := round.take(start.Add(time.Duration(second)*time.Second), 30_000+second)
		if written += due; due < 2000-sketchesInPart || due > 2000+sketchesInPart {
			t.Fatalf("%d of 30,000 sketches are due in second %d of 15", due, second)
		}
	}
	if written != 30_000 {
		t.Errorf("the round wrote %d sketches", written)
	}
}

func TestAFewSketchesGoAtOnceAndThenRest(t *testing.T) {
	round, start := sketchRound{took: 75 * time.Millisecond}, time.Now()
	for second, want := range []int{20, 0, 0, 20} {
		if due := round.take(start.Add(time.Duration(second)*time.Second), 20); due != want {
			t.Errorf("%d sketches are due in second %d, want %d", due, second, want)
		}
	}
}
