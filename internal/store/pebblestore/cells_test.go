package pebblestore

import (
	"log/slog"
	"testing"

	"viewtally/internal/store"
	"viewtally/internal/store/storetest"
)

func openUntilCleanup(t *testing.T, dir string) *Store {
	t.Helper()
	s, err := Open(dir, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := s.Close(); err != nil {
			t.Error(err)
		}
	})
	return s
}

func TestCells(t *testing.T) { storetest.Cells(t, openUntilCleanup(t, t.TempDir())) }

func TestLateWriteLosesAfterReopening(t *testing.T) {
	dir := t.TempDir()
	for _, version := range []uint64{9, 4} {
		t.Run("", func(t *testing.T) {
			s := openUntilCleanup(t, dir)
			if err := s.Put(t.Context(), store.Totals, []store.Cell{{Key: "a", Shard: 256, Version: version}}); err != nil {
				t.Fatal(err)
			}
			if got, err := s.Get(t.Context(), store.Totals, 256, []string{"a"}); err != nil || got[0].Version != 9 {
				t.Errorf("after writing version %d: got %v, error %v, want version 9", version, got, err)
			}
		})
	}
}
