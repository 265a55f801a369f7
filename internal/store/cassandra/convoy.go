package cassandra

import (
	"context"
	"sync"
	"time"
)

// Cassandra's work is mostly for each partition, and a video's rows share one. So when
// several shards of a worker read or write many rows, they do it together.
const (
	leastInConvoy = 256
	// gatherPerRow is how long the first caller waits for others: about a tenth of what its rows will take.
	gatherPerRow  = 3 * time.Microsecond
	longestGather = 250 * time.Millisecond
)

// convoy runs one trip at a time, and the next gathers calls meanwhile. A trip's callers
// return together, which keeps their later flushes in step.
type convoy[Call any] struct {
	mu   sync.Mutex
	last *trip[Call]
}

type trip[Call any] struct {
	calls   []Call
	hasLeft bool
	done    chan struct{}
	err     error
}

// join returns what run does for a set of calls that includes this one. If ctx ends
// first, the trip goes on for the others, so the caller must not touch call's memory again.
func (c *convoy[Call]) join(ctx context.Context, call Call, rows int, run func(context.Context, []Call) error) error {
	if rows < leastInConvoy {
		return run(ctx, []Call{call})
	}
	c.mu.Lock()
	if previous := c.last; previous == nil || previous.hasLeft {
		next := &trip[Call]{done: make(chan struct{})}
		c.last = next
		go func() {
			defer close(next.done)
			time.Sleep(min(time.Duration(rows)*gatherPerRow, longestGather))
			if previous != nil {
				<-previous.done
			}
			c.mu.Lock()
			calls := next.calls
			next.calls, next.hasLeft = nil, true
			c.mu.Unlock()
			next.err = run(context.WithoutCancel(ctx), calls)
		}()
	}
	joined := c.last
	joined.calls = append(joined.calls, call)
	c.mu.Unlock()
	select {
	case <-joined.done:
		return joined.err
	case <-ctx.Done():
		return ctx.Err()
	}
}
