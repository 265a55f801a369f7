package verify

import (
	"bytes"
	"encoding/binary"

	"github.com/cespare/xxhash/v2"

	"viewtally/internal/event"
	"viewtally/internal/extsort"
	"viewtally/internal/progress"
	"viewtally/internal/wire"
)

type totals = [event.Kinds]uint64

// Where an entry of the ledger comes from. A video's counter sorts before its archived events.
const (
	fromCounter byte = iota
	fromArchive
)

// ledger brings together all that is known of each video and shard, by sorting,
// so that memory does not grow with the number of videos.
type ledger struct {
	sorter  *extsort.Sorter
	scratch []byte
}

// add enters totals that stand from a sequence on.
func (l *ledger) add(origin byte, video []byte, shard event.Shard, sequence uint64, counts totals) error {
	l.scratch = binary.AppendUvarint(append(wire.AppendBytes(l.scratch[:0], video), origin), sequence)
	for _, count := range counts {
		l.scratch = binary.AppendUvarint(l.scratch, count)
	}
	return l.sorter.Add(extsort.Record{Major: xxhash.Sum64(video), Minor: uint64(shard), Data: l.scratch})
}

// account is one video in one shard, as counted and as archived through one sequence.
type account struct {
	video            []byte
	shard            event.Shard
	version, through uint64
	counter, archive totals
}

func (l *ledger) balance(counted map[event.Shard]progress.Position, visit func(*account) error) error {
	var open *account
	err := l.sorter.Each(func(record *extsort.Record) error {
		in := wire.NewReader(record.Data)
		video, origin, sequence, shard := in.Bytes(), in.Byte(), in.Uvarint(), event.Shard(record.Minor)
		if open == nil || shard != open.shard || !bytes.Equal(video, open.video) {
			if open == nil {
				open = new(account)
			} else if err := visit(open); err != nil {
				return err
			}
			*open = account{video: append(open.video[:0], video...), shard: shard, through: counted[shard].Sequence}
		}
		side := &open.archive
		if origin == fromCounter {
			side, open.version, open.through = &open.counter, sequence, max(open.through, sequence)
		}
		if sequence <= open.through {
			for kind := range side {
				side[kind] += in.Uvarint()
			}
		}
		return in.Err()
	})
	if err != nil || open == nil {
		return err
	}
	return visit(open)
}
