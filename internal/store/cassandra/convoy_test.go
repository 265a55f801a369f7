package cassandra

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestCallsThatComeDuringATripShareTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c convoy[int]
		var trips [][]int
		errSecondTrip := errors.New("the second trip failed")
		run := func(ctx context.Context, calls []int) error {
			trips = append(trips, calls)
			time.Sleep(time.Minute)
			if len(calls) > 1 && ctx.Err() == nil {
				return errSecondTrip
			}
			return nil
		}
		impatient, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		outcomes := make([]error, 4)
		for call, ctx := range []context.Context{t.Context(), impatient, t.Context(), t.Context()} {
			go func() { outcomes[call] = c.join(ctx, call, leastInConvoy, run) }()
			time.Sleep(time.Second)
		}
		time.Sleep(time.Hour)
		synctest.Wait()
		if !slices.EqualFunc(trips, [][]int{{0}, {1, 2, 3}}, slices.Equal) {
			t.Errorf("the trips were %v", trips)
		}
		if want := []error{nil, context.DeadlineExceeded, errSecondTrip, errSecondTrip}; !slices.Equal(outcomes, want) {
			t.Errorf("the outcomes were %v, want %v", outcomes, want)
		}
	})
}
