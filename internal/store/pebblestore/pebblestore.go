// Package pebblestore is the embedded store.
package pebblestore

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
)

// The first byte of a key. Values below these are store.Table values.
const (
	highWaterSpace = 'h'
	settingSpace   = 's'
)

// Store implements store.Store in a local folder.
type Store struct {
	db *pebble.DB
	// writers orders the writes to each table's shards; see Put.
	writers  sync.Map // of lane to *sync.Mutex
	settling sync.Mutex
}

// Open opens the store in dir, and makes it if it is not there.
func Open(dir string, log *slog.Logger) (*Store, error) {
	options := &pebble.Options{
		CacheSize:          32 << 20,
		MemTableSize:       8 << 20,                    // two of them come out of the cache
		FormatMajorVersion: pebble.FormatTableFormatV6, // named, so that a library upgrade cannot change the format
		// Every flush spans all videos, so each compaction of level 0 rewrites the whole next level.
		L0CompactionThreshold: 16,
		L0StopWritesThreshold: 32,
		Logger:                logger{log},
	}
	// Most reads on a long tail are for videos that are not there yet.
	options.Levels[0].FilterPolicy = bloom.FilterPolicy(10)
	db, err := pebble.Open(dir, options)
	if err != nil {
		return nil, fmt.Errorf("open store %s: %w", dir, err)
	}
	return &Store{db: db}, nil
}

// Close implements store.Store.
func (s *Store) Close() error { return s.db.Close() }

// Settle implements store.Store.
func (s *Store) Settle(_ context.Context, name string, proposed []byte) ([]byte, error) {
	s.settling.Lock()
	defer s.settling.Unlock()
	key := append([]byte{settingSpace}, name...)
	if value, err := s.read(key); err != nil || value != nil {
		return value, err
	}
	return proposed, s.db.Set(key, proposed, pebble.Sync)
}

// read returns a copy of a key's value, or nil if it has none.
func (s *Store) read(key []byte) ([]byte, error) {
	value, closer, err := s.db.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return append([]byte{}, value...), closer.Close()
}

type logger struct{ log *slog.Logger }

func (l logger) Infof(format string, args ...any) {
	l.log.Debug("pebble", "message", fmt.Sprintf(format, args...))
}

func (l logger) Errorf(format string, args ...any) {
	l.log.Error("pebble", "message", fmt.Sprintf(format, args...))
}

// Fatalf must not return. The log still holds everything that was not saved.
func (l logger) Fatalf(format string, args ...any) {
	l.Errorf(format, args...)
	panic("the store cannot go on: " + fmt.Sprintf(format, args...))
}
