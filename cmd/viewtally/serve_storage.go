package main

import (
	"context"
	"log/slog"
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"viewtally/config"
	"viewtally/internal/archive"
	"viewtally/internal/datadir"
	"viewtally/internal/eventlog"
	"viewtally/internal/store"
	"viewtally/internal/store/cassandra"
	"viewtally/internal/store/pebblestore"
)

// storage is the log, the store and the archive. Only here do embedded and clustered runs differ.
type storage struct {
	settings config.Storage
	log      *slog.Logger

	dir    *datadir.Dir   // nil on a cluster
	store  store.Store    // nil on an edge that names no Cassandra
	bucket archive.Bucket // nil on a clustered instance that names no archive
	dial   eventlog.Dialer

	closers []func() error
}

// openStorage waits for no service that is down.
func openStorage(ctx context.Context, settings config.Storage, log *slog.Logger, registry prometheus.Registerer) (*storage, error) {
	s := &storage{settings: settings, log: log}
	var err error
	if settings.Clustered() {
		err = s.openClustered(ctx, registry)
	} else {
		err = s.openEmbedded()
	}
	switch {
	case err != nil:
	case settings.ArchiveURL != "":
		s.bucket, err = archive.Open(ctx, settings.ArchiveURL, settings.S3)
	case s.dir != nil:
		s.bucket, err = archive.OpenFolder(s.dir.Archive())
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *storage) openEmbedded() (err error) {
	if s.dir, err = datadir.Open(s.settings.DataDir); err != nil {
		return err
	}
	s.closers = append(s.closers, s.dir.Close)
	if s.store, err = pebblestore.Open(s.dir.Store(), s.log); err != nil {
		return err
	}
	s.closers = append(s.closers, s.store.Close)
	broker, err := eventlog.StartBroker(s.dir.Log(), s.log)
	if err != nil {
		return err
	}
	s.dial, s.closers = broker.Dial, append(s.closers, broker.Close)
	return nil
}

func (s *storage) openClustered(ctx context.Context, registry prometheus.Registerer) (err error) {
	if s.dial, err = eventlog.ClusterDialer(s.settings.NATS); err != nil || len(s.settings.Cassandra.Hosts) == 0 {
		return err
	}
	if s.store, err = cassandra.Open(ctx, s.settings, s.log, registry); err != nil {
		return err
	}
	s.closers = append(s.closers, s.store.Close)
	return nil
}

// openLog waits until the log answers or ctx ends.
func (s *storage) openLog(ctx context.Context, mustExist bool) (*eventlog.Log, error) {
	options := eventlog.Options{Settings: s.settings, Dial: s.dial, MustExist: mustExist, Log: s.log}
	if s.store != nil {
		options.Settle = s.store.Settle
	}
	events, err := eventlog.Open(ctx, options)
	if err == nil {
		s.closers = append(s.closers, events.Close)
	}
	return events, err
}

func (s *storage) close() {
	for _, closer := range slices.Backward(s.closers) {
		if err := closer(); err != nil {
			s.log.Error("storage did not close cleanly", "error", err)
		}
	}
}
