// Package heap lets a small heap grow further between two collections than Go would. Importing it is enough.
//
// The libraries' initialisers alone fill Go's first 4 MiB, so every command would begin with a collection, and
// `drive` would make one every few milliseconds. A large heap is left to Go's own rule, as is all if GOGC is set.
package heap

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// room is what may be allocated between two collections, at least.
	room = 16 << 20
	// smallest is the size that Go assumes for any smaller heap.
	smallest = 4 << 20
)

func init() {
	if os.Getenv("GOGC") == "" {
		pace(0)
	}
}

// pace sets the growth that is allowed for so many live bytes, and does so again after the next collection.
func pace(live uint64) {
	debug.SetGCPercent(int(max(100, 100*room/max(live, smallest))))
	runtime.AddCleanup(new(*int), func(struct{}) {
		sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(sample)
		pace(sample[0].Value.Uint64())
	}, struct{}{})
}
