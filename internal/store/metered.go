package store

import (
	"context"
	"errors"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"viewtally/internal/event"
)

// Metered counts the failed reads and writes of cells.
func Metered(cells Cells, registry prometheus.Registerer) Cells {
	return metered{cells, promauto.With(registry).NewCounter(prometheus.CounterOpts{
		Name: "viewtally_store_errors_total",
		Help: "Failed reads and writes of the store, other than scans and those of the catalogue.",
	})}
}

type metered struct {
	Cells
	failures prometheus.Counter
}

func (m metered) note(ctx context.Context, err error) error {
	// A caller that gave up is no fault of the store's, but one that ran out of time is.
	if err != nil && !errors.Is(ctx.Err(), context.Canceled) {
		m.failures.Inc()
	}
	return err
}

func (m metered) Get(ctx context.Context, table Table, shard event.Shard, keys []string) ([]Cell, error) {
	cells, err := m.Cells.Get(ctx, table, shard, keys)
	return cells, m.note(ctx, err)
}

func (m metered) Put(ctx context.Context, table Table, cells []Cell) error {
	return m.note(ctx, m.Cells.Put(ctx, table, cells))
}

func (m metered) Shards(ctx context.Context, table Table, keys []string) ([][]Cell, error) {
	cells, err := m.Cells.Shards(ctx, table, keys)
	return cells, m.note(ctx, err)
}
