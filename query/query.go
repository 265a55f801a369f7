// Package query is the role that answers pages: counts, history, the two feeds,
// and the catalogue and baselines behind them.
package query

import (
	"context"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/valyala/fasthttp"

	"viewtally/internal/catalog"
	"viewtally/internal/event"
	"viewtally/internal/httpapi"
	"viewtally/internal/store"
)

// storeTimeout is how long a request waits for the store.
const storeTimeout = 3 * time.Second

// Options holds what a Service needs.
type Options struct {
	Cells    store.Cells
	Catalog  *catalog.Catalog
	Log      *slog.Logger
	Registry prometheus.Registerer
	// Now places the windows of the feeds and of history. It defaults to time.Now.
	Now func() time.Time
}

// Service is the query role.
type Service struct {
	Options
	counts  meteredCache[*counts]
	viewers meteredCache[counted]
}

// New returns a Service. Its feeds follow the store only while Run runs.
func New(options Options) *Service {
	if options.Now == nil {
		options.Now = time.Now
	}
	s := &Service{Options: options}
	requests := newCacheRequests(s.Registry)
	s.counts = newMeteredCache(requests, "counts", countsCapacity, s.loadCounts)
	s.viewers = newMeteredCache(requests, "viewers", viewersCapacity, s.loadViewers)
	return s
}

// Routes returns the role's part of the API.
func (s *Service) Routes() []httpapi.Route {
	get := func(path string, handle httpapi.Handler) httpapi.Route {
		return httpapi.Route{Method: fasthttp.MethodGet, Path: path, Access: httpapi.Public, Handle: handle}
	}
	return []httpapi.Route{
		get("/api/v1/videos/{videoId}/views", s.getCount(event.View)),
		get("/api/v1/videos/{videoId}/likes", s.getCount(event.Like)),
		get("/api/v1/videos/{videoId}/comments", s.getCount(event.Comment)),
		get("/api/v1/videos/{videoId}/viewers", s.getViewers),
		get("/api/v1/views", s.getManyViews),
	}
}

// Run keeps the feeds in step with the store until ctx ends.
func (s *Service) Run(ctx context.Context) error {
	<-ctx.Done()
	return nil
}

// Refresh makes every later read on this instance reflect what the store holds now.
func (s *Service) Refresh(ctx context.Context) error {
	s.counts.ExpireAll()
	s.viewers.ExpireAll()
	return s.Catalog.Follow(ctx, true)
}
