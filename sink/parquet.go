package sink

import (
	"bytes"
	"sync"
	"unsafe"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress/zstd"

	"viewtally/internal/archive"
	"viewtally/internal/event"
)

const rowsAtOnce = 512

// encoder makes Parquet files. A range bounds a file, and so its one row group and its dictionaries.
type encoder struct {
	writer *parquet.GenericWriter[archive.Row]
	file   bytes.Buffer
	rows   [rowsAtOnce]archive.Row
	// optional is what the rows' pointers point to.
	optional [rowsAtOnce]optionalValues
}

type optionalValues struct {
	user, userAgent string
	network         int64
	lat, lon        float64
}

var encoders = sync.Pool{New: func() any {
	e := new(encoder)
	e.writer = parquet.NewGenericWriter[archive.Row](&e.file, parquet.Compression(&zstd.Codec{Level: zstd.SpeedFastest}))
	return e
}}

// encode returns a file that is valid until the next call.
func (enc *encoder) encode(shard event.Shard, spans []span) ([]byte, error) {
	enc.file.Reset()
	enc.writer.Reset(&enc.file)
	var e event.Event
	filled := 0
	for _, s := range spans {
		cursor := s.ruling.Record.CursorAt(int(s.offset))
		for index := s.first; index < s.first+s.events && cursor.Next(&e); index++ {
			enc.rows[filled] = archive.Row{
				Time: e.Time, ReceivedAt: e.ReceivedAt, Kind: e.Kind.String(), VideoID: text(e.Video),
				Verdict: s.ruling.Verdicts[index].String(), Viewer: int64(e.Viewer),
				Shard: int64(shard), Sequence: int64(s.ruling.Sequence), Index: index,
			}
			enc.optional[filled].fill(&enc.rows[filled], &e)
			if filled++; filled == rowsAtOnce {
				if _, err := enc.writer.Write(enc.rows[:]); err != nil {
					return nil, err
				}
				filled = 0
			}
		}
	}
	if _, err := enc.writer.Write(enc.rows[:filled]); err != nil {
		return nil, err
	}
	err := enc.writer.Close()
	return enc.file.Bytes(), err
}

func (v *optionalValues) fill(row *archive.Row, e *event.Event) {
	if len(e.User) > 0 {
		v.user, row.UserID = text(e.User), &v.user
	}
	if len(e.UserAgent) > 0 {
		v.userAgent, row.UserAgent = text(e.UserAgent), &v.userAgent
	}
	if e.Network != 0 {
		v.network, row.Network = int64(e.Network), &v.network
	}
	if e.HasLocation {
		v.lat, v.lon = float64(e.Lat)/10, float64(e.Lon)/10
		row.Lat, row.Lon = &v.lat, &v.lon
	}
}

// text views part of a record as a string, without a copy. Records never change.
func text(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
