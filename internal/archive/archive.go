// Package archive is where the Parquet files live, and what they are called.
package archive

import (
	"context"
	"fmt"
	"io"
	"time"

	"viewtally/internal/event"
)

// Bucket is a folder or an S3 bucket. Names are relative to its root and use slashes.
type Bucket interface {
	// Put stores a file, or replaces it. Readers see all of it or none, and it is durable when Put returns nil.
	Put(ctx context.Context, name string, data []byte) error
	// List visits every finished file, in no set order, and stops at visit's first error.
	List(ctx context.Context, visit func(name string, size int64) error) error
	// Open fails with fs.ErrNotExist if there is no such file.
	Open(ctx context.Context, name string) (File, error)
}

// File is an open file of the archive.
type File interface {
	io.ReaderAt
	io.Closer
}

// Part says which rows a file holds: those of one date in one range of one shard's log.
type Part struct {
	Day         int32 // as event.DayOf
	Shard       event.Shard
	First, Last uint64 // log sequences, inclusive
}

// Name returns the part's file name. Its "v1" is the version of the file's schema.
func (p Part) Name() string {
	date := time.UnixMilli(int64(p.Day) * event.DayMillis).UTC().Format(time.DateOnly)
	return fmt.Sprintf("date=%s/v1-%d-%012d-%012d.parquet", date, p.Shard, p.First, p.Last)
}

// ParseName is the inverse of Part.Name. It returns false for any other name.
func ParseName(name string) (p Part, ok bool) {
	var date string
	if _, err := fmt.Sscanf(name, "date=%10s/v1-%d-%d-%d.parquet", &date, &p.Shard, &p.First, &p.Last); err != nil {
		return Part{}, false
	}
	midnight, err := time.Parse(time.DateOnly, date)
	p.Day = event.DayOf(midnight.UnixMilli())
	return p, err == nil && p.Name() == name
}
