package simulation

import (
	"fmt"
	"math/rand/v2"
	"time"

	"viewtally/internal/event"
)

// record is one message of a made-up log.
type record struct {
	kind   event.RecordType
	stamp  time.Time
	limits event.Limits
	events []event.Event
}

func (r record) encode() []byte {
	data := event.AppendHeader(nil, r.kind, r.limits)
	for i := range r.events {
		data = event.AppendEvent(data, &r.events[i])
	}
	return data
}

// traffic is a kind of history.
type traffic int

const (
	// live has events in time order, each committed within 3 s. Verdicts then depend on no batching and no epoch.
	live traffic = iota
	// wild adds history in any order, a broker's clock that steps back, and shortened epochs.
	wild
	// wildCrowds also changes the network limit. How a crowd is capped then shows
	// in verdicts, so an undisturbed judge stands in for the model.
	wildCrowds
)

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// makeHistory returns a log that ends in a cut. It starts shortly before a midnight.
func makeHistory(random *rand.Rand, kind traffic) (log []record) {
	viewers := make([]uint64, pick(random, 2, 6, 150))
	for i := range viewers {
		// Some share a high half, and so a slot in the judge's tables.
		viewers[i] = pick(random, random.Uint64(), random.Uint64(), 7<<32|uint64(random.Uint32()))
	}
	videos, pace := 1+random.IntN(4), pick(random, 200, 1000, 4000)
	newLimits := func(old event.Limits) event.Limits {
		limits := event.Limits{Loop: pick[uint32](random, 0, 2, 10), ViewerFlood: pick[uint32](random, 0, 4, 15), NetworkFlood: old.NetworkFlood}
		if kind != live {
			limits.EpochAttempts = pick[uint32](random, 5, 40, 1000)
		}
		if kind == wildCrowds {
			limits.NetworkFlood = pick[uint32](random, 0, 1, 3, 20)
		}
		return limits
	}
	limits := newLimits(event.Limits{})
	if kind == live {
		limits.NetworkFlood = pick[uint32](random, 0, 1, 3, 20)
	}

	now := time.Date(2027, 1, 1, 23, 57, 0, 0, time.UTC)
	open := record{limits: limits}
	commit := func() {
		if len(open.events) > 0 {
			open.stamp = time.UnixMilli(open.events[len(open.events)-1].ReceivedAt)
			if kind != live && random.IntN(10) == 0 {
				open.stamp = open.stamp.Add(-time.Duration(random.IntN(60)) * time.Second)
			}
			log = append(log, open)
		}
		if random.IntN(25) == 0 {
			limits = newLimits(limits)
		}
		open = record{limits: limits}
	}
	for range 50 + random.IntN(350) {
		gap := pick(random, 0, 0, 1, pace, pace, pace, random.IntN(2*pace))
		if random.IntN(40) == 0 {
			gap = pick(random, 4999, 5000, 60_000, 119_999, 120_000, 400_000)
		}
		now = now.Add(time.Duration(gap) * time.Millisecond)
		if len(open.events) > 0 && (now.UnixMilli()-open.events[0].ReceivedAt > 3000 || random.IntN(4) == 0) {
			commit()
			if random.IntN(20) == 0 {
				cut := record{kind: event.Cut, stamp: log[len(log)-1].stamp}
				if kind != live {
					cut.kind = pick(random, event.Cut, event.Squeeze)
				}
				log = append(log, cut)
			}
		}
		e := makeEvent(random, now, pick(random, viewers...), random.IntN(videos))
		if kind != live && random.IntN(3) == 0 {
			e.Time -= pick[int64](random, 1, 5000, -4000, random.Int64N(300_000), 3*event.DayMillis, 40*event.DayMillis)
		}
		open.events = append(open.events, e)
	}
	commit()
	return append(log, record{kind: event.Cut, stamp: now})
}

func makeEvent(random *rand.Rand, now time.Time, viewer uint64, video int) event.Event {
	e := event.Event{
		Video: fmt.Appendf(nil, "video-%d", video), Viewer: viewer, Time: now.UnixMilli(), ReceivedAt: now.UnixMilli(),
		Playback: pick[uint64](random, 0, 0, 1, 2, random.Uint64()), Verdict: event.Pending,
		Network: pick[uint64](random, 0, 11, 12), User: pick(random, nil, []byte("ü")), UserAgent: pick(random, nil, []byte("okhttp")),
	}
	e.PublicNetwork = e.Network != 0 && random.IntN(10) > 0
	if random.IntN(3) == 0 {
		e.HasLocation, e.Lat, e.Lon = true, int16(random.IntN(3)-1), int16(random.IntN(3601)-1800)
	}
	switch random.IntN(20) {
	case 0:
		e.Kind, e.Verdict = pick(random, event.Like, event.Comment), event.Counted
	case 1:
		e.Verdict = pick(random, event.Blocked, event.Unsigned, event.Bot, event.Counted)
	}
	return e
}
