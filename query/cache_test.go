package query

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"github.com/prometheus/client_golang/prometheus"

	"viewtally/internal/httpapi"
)

func TestACallerThatCannotWaitGetsAllKeysOrNone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reads := 0
		cache := newMeteredCache(newCacheRequests(prometheus.NewRegistry()), "test", 64, func(_ context.Context, keys []string) ([]string, error) {
			reads++
			return keys, nil
		})
		keys := [][]byte{[]byte("a"), []byte("b")}
		cache.get(keys[0], true)
		if _, err := cache.getAll(keys, false); !errors.Is(err, httpapi.ErrWouldWait) || reads != 1 {
			t.Errorf("with one key missing: got %v after %d reads", err, reads)
		}
		for _, canWait := range []bool{true, false} {
			if got, err := cache.getAll(keys, canWait); err != nil || got[0].Value != "a" || got[1].Value != "b" || reads != 2 {
				t.Errorf("canWait %t: got %+v, %v after %d reads", canWait, got, err, reads)
			}
		}
	})
}
