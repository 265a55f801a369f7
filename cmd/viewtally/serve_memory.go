package main

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"viewtally/internal/retry"
)

// paceGarbageCollector gives the heap room for a third of a second of garbage, unless the
// operator has set GOGC. Go's default is as much again as is live. Here that is
// mostly the judge's tables, which hold no pointers and cost a collection nothing.
func paceGarbageCollector(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	const leastRoom, leastPercent, mostPercent = 24 << 20, 10, 200
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/heap/allocs:bytes"}}
	var allocatedBefore uint64
	for retry.Sleep(ctx, time.Second) == nil {
		metrics.Read(samples)
		live, allocated := samples[0].Value.Uint64(), samples[1].Value.Uint64()
		room := max((allocated-allocatedBefore)/3, leastRoom)
		debug.SetGCPercent(int(min(max(100*room/(live+1), leastPercent), mostPercent)))
		allocatedBefore = allocated
	}
}
