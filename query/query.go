// Package query is the role that answers pages: counts, history, the two feeds,
// and the catalogue and baselines behind them.
package query

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/valyala/fasthttp"

	"viewtally/internal/catalog"
	"viewtally/internal/event"
	"viewtally/internal/httpapi"
	"viewtally/internal/readcache"
	"viewtally/internal/retry"
	"viewtally/internal/store"
)

const (
	// storeTimeout is how long a request waits for the store.
	storeTimeout = 3 * time.Second
	// followPause is how often other instances' catalogue changes are looked for.
	followPause = 250 * time.Millisecond
)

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
	counts    meteredCache[*counts]
	viewers   meteredCache[counted]
	trending  *trending
	latest    latest
	baselines baselines
}

// New returns a Service. Its feeds follow the store only while Run runs.
func New(options Options) *Service {
	if options.Now == nil {
		options.Now = time.Now
	}
	s := &Service{Options: options, trending: newTrending(options)}
	requests := newCacheRequests(s.Registry)
	s.counts = newMeteredCache(requests, "counts", countsCapacity, s.loadCounts)
	s.viewers = newMeteredCache(requests, "viewers", viewersCapacity, s.loadViewers)
	s.latest.pages = newMeteredCache(requests, "latest", pagesCapacity, s.loadPages)
	return s
}

// Routes returns the role's part of the API.
func (s *Service) Routes() []httpapi.Route {
	get := func(path string, handle httpapi.Handler) httpapi.Route {
		return httpapi.Route{Method: fasthttp.MethodGet, Path: path, Access: httpapi.Public, Handle: handle}
	}
	private := func(method, path string, handle httpapi.Handler) httpapi.Route {
		return httpapi.Route{Method: method, Path: path, Access: httpapi.Token, Handle: handle}
	}
	return []httpapi.Route{
		get("/api/v1/videos/{videoId}/views", s.getCount(event.View)),
		get("/api/v1/videos/{videoId}/likes", s.getCount(event.Like)),
		get("/api/v1/videos/{videoId}/comments", s.getCount(event.Comment)),
		get("/api/v1/videos/{videoId}/viewers", s.getViewers),
		get("/api/v1/views", s.getManyViews),
		get("/api/v1/videos/trending", s.getTrending),
		get("/api/v1/videos/latest", s.getLatest),
		private(fasthttp.MethodGet, "/api/v1/videos/{videoId}/history", s.getHistory),
		private(fasthttp.MethodPut, "/api/v1/videos/{videoId}/baseline", s.putBaseline),
		private(fasthttp.MethodPut, "/api/v1/catalog/{videoId}", s.putEntry),
		private(fasthttp.MethodGet, "/api/v1/catalog/{videoId}", s.getEntry),
		private(fasthttp.MethodDelete, "/api/v1/catalog/{videoId}", s.deleteEntry),
	}
}

// Run keeps the feeds in step with the store until ctx ends.
func (s *Service) Run(ctx context.Context) error {
	every := func(pause time.Duration) func(time.Duration) time.Duration {
		return func(time.Duration) time.Duration { return pause }
	}
	var jobs sync.WaitGroup
	jobs.Go(func() {
		s.repeat(ctx, "follow the catalogue", every(followPause), func() error { return s.Catalog.Follow(ctx, false) })
	})
	jobs.Go(func() {
		s.repeat(ctx, "list the latest videos", every(readcache.Life), func() error { return s.refreshLatest(ctx) })
	})
	s.repeat(ctx, "rank the videos", pauseAfter, func() error { return s.refreshTrending(ctx, false) })
	jobs.Wait()
	return nil
}

// repeat does a job until ctx ends. pause is told how long the job took. An outage is logged once.
func (s *Service) repeat(ctx context.Context, job string, pause func(time.Duration) time.Duration, do func() error) {
	for {
		var began time.Time
		failed := false
		err := retry.Do(ctx, func() error {
			began = time.Now()
			return do()
		}, func(err error) {
			if !failed {
				s.Log.Warn("the feeds are stale", "job", job, "error", err)
			}
			failed = true
		})
		if failed && err == nil {
			s.Log.Info("the feeds are fresh again", "job", job)
		}
		if err != nil || retry.Sleep(ctx, pause(time.Since(began))) != nil {
			return
		}
	}
}

// Refresh makes every later read on this instance reflect what the store holds now.
func (s *Service) Refresh(ctx context.Context) error {
	s.counts.ExpireAll()
	s.viewers.ExpireAll()
	if err := s.Catalog.Follow(ctx, true); err != nil {
		return err
	}
	s.latest.pages.ExpireAll()
	if err := s.refreshLatest(ctx); err != nil {
		return err
	}
	return s.refreshTrending(ctx, true)
}
