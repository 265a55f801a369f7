package query

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"

	"viewtally/internal/httpapi"
)

const (
	defaultPageSize, maxPageSize = 9, 20
	maxPage                      = 100_000_000
	pagesCapacity                = 512
)

var (
	errPage     = httpapi.BadRequest("page must be an integer from 1 to %d", maxPage)
	errPageSize = httpapi.BadRequest("pageSize must be an integer from 1 to %d", maxPageSize)
)

// LatestPage is a page of the latest feed.
type LatestPage struct {
	Items    []Video `json:"items"`
	Total    int     `json:"total"`
	Page     int     `json:"page"`
	PageSize int     `json:"pageSize"`
}

// madePage is a page, its reply, and when its reading began. It is never changed once made.
type madePage struct {
	LatestPage
	reply
	made time.Time
}

type latest struct {
	pages meteredCache[*madePage]
	// revision is the catalogue revision that pages was last expired for.
	revision atomic.Uint64
	// front is the largest first page. It is kept up to date whether or not anyone
	// asks, so that there is a first page of each size to serve in an outage.
	front atomic.Pointer[madePage]
}

// Latest returns a page of the READY videos added in the last 30 days. Pages count from 1.
func (s *Service) Latest(page, pageSize int) (LatestPage, error) {
	found, _, err := s.latestPage(page, pageSize, true)
	if err != nil {
		return LatestPage{}, err
	}
	copied := found.LatestPage
	copied.Items = slices.Clone(copied.Items)
	return copied, nil
}

func (s *Service) getLatest(ctx *fasthttp.RequestCtx, _ []byte) error {
	found, stale, err := s.latestPage(intParameter(ctx, "page", 1), intParameter(ctx, "pageSize", defaultPageSize), httpapi.CanWait(ctx))
	if err != nil {
		return err
	}
	if stale {
		markStale(ctx, time.Since(found.made))
	}
	found.send(ctx)
	return nil
}

func (s *Service) latestPage(page, size int, canWait bool) (found *madePage, stale bool, err error) {
	if page < 1 || page > maxPage {
		return nil, false, errPage
	}
	if size < 1 || size > maxPageSize {
		return nil, false, errPageSize
	}
	if revision := s.Catalog.Revision(); revision != s.latest.revision.Load() {
		s.latest.pages.ExpireAll()
		s.latest.revision.Store(revision)
	}
	var key [5]byte
	result := s.latest.pages.get(binary.BigEndian.AppendUint32(append(key[:0], byte(size)), uint32(page)), canWait)
	if result.Err == nil || errors.Is(result.Err, httpapi.ErrWouldWait) {
		return result.Value, false, result.Err
	}
	front := s.latest.front.Load()
	if front != nil && min(page*size, front.Total) <= len(front.Items) && (!result.Known || front.made.After(result.Value.made)) {
		items := front.Items[min((page-1)*size, len(front.Items)):]
		found, err = makePage(LatestPage{Items: firstOf(items, size), Total: front.Total, Page: page, PageSize: size}, front.made)
		return found, true, err
	}
	if !result.Known {
		return nil, false, result.Err
	}
	return result.Value, true, nil
}

func (s *Service) loadPages(ctx context.Context, keys []string) (pages []*madePage, err error) {
	pages = make([]*madePage, len(keys))
	for i, key := range keys {
		if pages[i], err = s.readPage(ctx, int(binary.BigEndian.Uint32([]byte(key[1:]))), int(key[0])); err != nil {
			return nil, err
		}
	}
	return pages, nil
}

func (s *Service) readPage(ctx context.Context, page, size int) (*madePage, error) {
	began := time.Now()
	entries, total, err := s.Catalog.Latest(ctx, s.Now(), (page-1)*size, size)
	if err != nil {
		return nil, err
	}
	items := make([]Video, len(entries))
	for i := range entries {
		items[i] = feedVideo(&entries[i])
	}
	return makePage(LatestPage{Items: items, Total: total, Page: page, PageSize: size}, began)
}

func makePage(page LatestPage, made time.Time) (*madePage, error) {
	answer, err := jsonReply(page)
	return &madePage{LatestPage: page, reply: answer, made: made}, err
}

// refreshLatest also does the counting that a request would otherwise wait for.
func (s *Service) refreshLatest(ctx context.Context) error {
	front, err := s.readPage(ctx, 1, maxPageSize)
	if err == nil {
		s.latest.front.Store(front)
	}
	return err
}
