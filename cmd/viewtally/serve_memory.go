package main

import (
	"os"
	"runtime/debug"
)

// tuneGarbageCollector halves the heap's headroom, unless the operator has chosen.
// Most of the heap is the judge's tables, which hold no pointers and so cost a collection little.
func tuneGarbageCollector() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(50)
	}
}
