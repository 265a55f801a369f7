// Package aggregate turns judged events into counter rows, day buckets, sketches and leaders.
//
// It never sends the store an increment. It writes a shard's new totals under
// the log sequence that they include, and a row at one sequence has one right
// value. So a write that is repeated, late or made by a second owner changes nothing.
package aggregate

import (
	"viewtally/internal/event"
	"viewtally/internal/judge"
	"viewtally/internal/progress"
	"viewtally/internal/store"
	"viewtally/internal/tally"
)

// Counter counts one shard. It has no clock or goroutine. A takeover needs a new
// Counter: the rows that an old one caches lack what other owners have counted since.
type Counter struct {
	cells store.Cells
	shard event.Shard
	at    progress.Position // of the last record applied

	videos     map[string]*video
	cacheBytes int64

	touched    []*video    // to be written by the next Flush
	deferred   []increment // for videos whose rows are not loaded yet
	unsketched []*video    // with viewers for the next Checkpoint
	newViewers int
}

// video is the cached row of one video, and what is still to be done for it.
type video struct {
	row tally.Row
	// version is the sequence of the last record in row.
	version uint64
	// loadedVersion is the version that the store had. Events up to it are in the row already.
	loadedVersion uint64
	newViewers    []uint64
	// The days that the views since the last Flush fall on, if firstDay <= lastDay.
	firstDay, lastDay int32

	isLoaded, isTouched, isRecent bool
	bytes                         int32
	id                            string
}

// increment is one counted event.
type increment struct {
	video    *video
	sequence uint64
	time     int64
	viewer   uint64
	kind     event.Kind
	// isRecent is false for history too old for any window.
	isRecent bool
}

// NewCounter returns a Counter that expects the record after the shard's checkpoint.
func NewCounter(cells store.Cells, shard event.Shard) *Counter {
	return &Counter{cells: cells, shard: shard, videos: map[string]*video{}}
}

// Apply counts a whole record, in memory. Flushing part of one would give a
// row a version that claims more than it holds.
func (c *Counter) Apply(ruling *judge.Ruling) {
	c.at = ruling.Position
	var e event.Event
	cursor := ruling.Record.Cursor()
	for i := 0; cursor.Next(&e); i++ {
		if ruling.Verdicts[i] != event.Counted {
			continue
		}
		inc := increment{
			video: c.touch(e.Video), sequence: ruling.Sequence, time: e.Time, viewer: e.Viewer, kind: e.Kind,
			isRecent: e.ReceivedAt-e.Time < tally.KeptDays*event.DayMillis,
		}
		if inc.video.isLoaded {
			c.add(&inc)
		} else {
			c.deferred = append(c.deferred, inc)
		}
	}
}

func (c *Counter) touch(id []byte) *video {
	v := c.videos[string(id)]
	if v == nil {
		v = &video{id: string(id)}
		c.videos[v.id] = v
	}
	if !v.isTouched {
		v.isTouched = true
		v.firstDay, v.lastDay = 1<<31-1, -1<<31
		c.touched = append(c.touched, v)
	}
	return v
}

func (c *Counter) add(inc *increment) {
	v := inc.video
	isNew := inc.sequence > v.loadedVersion
	if isNew {
		v.version = inc.sequence
		v.row.Totals[inc.kind]++
	}
	if inc.kind != event.View {
		return
	}
	if isNew {
		v.row.AddViewer(inc.viewer)
		if inc.isRecent {
			v.row.AddToHour(inc.time)
		}
	}
	// Leaders and sketches are written after rows, so they may lack a replayed
	// view that the row has. Telling them twice does no harm.
	if inc.isRecent {
		day := event.DayOf(inc.time)
		v.firstDay, v.lastDay = min(v.firstDay, day), max(v.lastDay, day)
	}
	if v.row.HasSketch() {
		if v.newViewers == nil {
			c.unsketched = append(c.unsketched, v)
		}
		v.newViewers = append(v.newViewers, inc.viewer)
		c.newViewers++
	}
}
