package query

import (
	"bytes"
	"context"
	"fmt"

	"viewtally/internal/event"
	"viewtally/internal/store"
	"viewtally/internal/tally"
)

// bounds says, from the shards' lists of leaders, how many views a video can
// have in each window at most: for each list, its views if it is listed and the
// cutoff if not. A day that a window covers in part counts whole.
//
// The sums are kept between refreshes, so only the lists that changed are decoded.
type bounds struct {
	// The days that the sums are for.
	firstDays [windows]int32
	today     int32

	lists map[listKey][]byte
	// unlisted is the bound of a video that is on no list.
	unlisted [windows]int64
	listed   map[string]listing
}

type listKey struct {
	day   int32
	shard event.Shard
}

// listing is what one video has on the lists of each window.
type listing [windows]struct {
	lists       int32
	aboveCutoff int64
}

func (b *bounds) of(video string, window int) uint64 {
	return uint64(b.unlisted[window] + b.listed[video][window].aboveCutoff)
}

// update reads the lists of the windows that end with now.
func (b *bounds) update(ctx context.Context, cells store.Cells, now hour) error {
	var firstDays [windows]int32
	for window := range windows {
		firstDays[window] = now.firstOf(window).day()
	}
	if b.lists == nil || firstDays != b.firstDays || now.day() != b.today {
		*b = bounds{firstDays: firstDays, today: now.day(), lists: map[listKey][]byte{}, listed: map[string]listing{}}
	}
	oldest := firstDays[windows-1]
	var keys []string
	for day := oldest; day <= b.today; day++ {
		keys = append(keys, tally.DayKey(day))
	}
	days, err := cells.Shards(ctx, store.Leaders, keys)
	if err != nil {
		return fmt.Errorf("read leaders: %w", err)
	}
	for i, shards := range days {
		for _, cell := range shards {
			if err := b.replace(listKey{oldest + int32(i), cell.Shard}, cell.Data); err != nil {
				return cell.Damaged(store.Leaders, err)
			}
		}
	}
	return nil
}

func (b *bounds) replace(key listKey, data []byte) error {
	if bytes.Equal(data, b.lists[key]) {
		return nil
	}
	old, err := tally.ParseLeaders(b.lists[key])
	if err != nil {
		return err
	}
	fresh, err := tally.ParseLeaders(data)
	if err != nil {
		return err
	}
	b.add(key.day, fresh, 1)
	b.add(key.day, old, -1)
	b.lists[key] = data
	return nil
}

func (b *bounds) add(day int32, leaders *tally.Leaders, sign int64) {
	shortest := 0
	for day < b.firstDays[shortest] {
		shortest++
	}
	for window := shortest; window < windows; window++ {
		b.unlisted[window] += sign * int64(leaders.Cutoff)
	}
	for video, views := range leaders.Views {
		entry := b.listed[video]
		for window := shortest; window < windows; window++ {
			entry[window].lists += int32(sign)
			entry[window].aboveCutoff += sign * int64(views-min(views, leaders.Cutoff))
		}
		if entry[windows-1].lists == 0 {
			delete(b.listed, video)
		} else {
			b.listed[video] = entry
		}
	}
}
