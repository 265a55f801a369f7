package workload

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"viewtally/bench/load"
)

// Ledger keeps, for each video, the least and the most that its count may be.
type Ledger struct {
	Names Names
	// Accepted counts acknowledged events. It may be read during a run.
	Accepted atomic.Int64

	sure, possible []uint32
}

// NewLedger returns an empty Ledger. seed chooses the videos' ids.
func NewLedger(videos int, seed uint64) *Ledger {
	return &Ledger{Names: Names(seed), sure: make([]uint32, videos), possible: make([]uint32, videos)}
}

// Settle enters one request, whose events are each a view that should count.
func (l *Ledger) Settle(videos []Video, outcome load.Outcome) {
	switch outcome {
	case load.Accepted:
		l.Accepted.Add(int64(len(videos)))
		increment(l.sure, videos)
	case load.Unknown:
		increment(l.possible, videos)
	}
}

func increment(counts []uint32, videos []Video) {
	for _, video := range videos {
		counts[video]++
	}
}

// Counter reads the counts of up to 100 videos.
type Counter func(ctx context.Context, ids []string) ([]int64, error)

// Check reads the count of every video that was sent, and fails unless all are right. It returns their sum.
func (l *Ledger) Check(ctx context.Context, read Counter) (counted int64, err error) {
	var sent []Video
	for video := range Video(len(l.sure)) {
		if l.sure[video] > 0 || l.possible[video] > 0 {
			sent = append(sent, video)
		}
	}
	counts, err := l.Read(ctx, read, sent)
	if err != nil {
		return 0, err
	}
	var wrong int
	var example string
	for i, video := range sent {
		counted += counts[i]
		least := int64(l.sure[video])
		if most := least + int64(l.possible[video]); counts[i] < least || counts[i] > most {
			if wrong++; wrong == 1 {
				example = fmt.Sprintf("%s has %d views, but %d were acknowledged and %d more are in doubt", l.Names.ID(video), counts[i], least, most-least)
			}
		}
	}
	if wrong > 0 {
		return counted, fmt.Errorf("wrong counts for %d of %d videos: %s", wrong, len(sent), example)
	}
	return counted, nil
}

// Read returns the counts of any number of videos.
func (l *Ledger) Read(ctx context.Context, read Counter, videos []Video) ([]int64, error) {
	const perCall, calls = 100, 4
	counts := make([]int64, len(videos))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(calls)
	rest := counts
	for chunk := range slices.Chunk(videos, perCall) {
		into := rest[:len(chunk)]
		rest = rest[len(chunk):]
		group.Go(func() error {
			ids := make([]string, len(chunk))
			for i, video := range chunk {
				ids[i] = l.Names.ID(video)
			}
			got, err := read(ctx, ids)
			copy(into, got)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, fmt.Errorf("read the counts: %w", err)
	}
	return counts, nil
}
