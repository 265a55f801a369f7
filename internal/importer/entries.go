package importer

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sync/errgroup"

	"viewtally/internal/apiclient"
	"viewtally/internal/extsort"
	"viewtally/internal/rowfile"
	"viewtally/internal/store"
	"viewtally/internal/timetext"
	"viewtally/internal/wire"
)

// Each PUT waits for the disk, and those that wait together share a sync.
const concurrentPuts = 32

// As the server allows.
const (
	maxBaseline     = 1<<53 - 1
	maxNameBytes    = 1024
	maxPreviewBytes = 2048
)

// entries imports a file with one row a video. Each row is a PUT, so repeating one does no harm and no journal is needed.
type entries struct {
	// columns start with the video's id.
	columns []rowfile.Field
	path    func(video string) string
	// appendMembers adds the members of the PUT's body, each after a comma.
	appendMembers func(object []byte, values [][]byte) ([]byte, error)
}

var idField = rowfile.Field{Name: "videoId", Aliases: videoAliases, Fallbacks: []string{"id", "video", "item"}, Required: true}

func videos(times *timetext.Parser) *entries {
	const name, user, preview, added, status = 1, 2, 3, 4, 5
	columns := []rowfile.Field{
		idField,
		name:    {Name: "name", Aliases: []string{"title", "video_title", "video_name"}, Text: true},
		user:    {Name: "userId", Aliases: []string{"owner_id", "uploader_id", "author_id"}},
		preview: {Name: "previewImageLocation", Aliases: []string{"preview_image", "thumbnail", "thumbnail_url"}},
		added: {
			Name: "addedDate", Aliases: []string{"added_at", "date_added", "published_at", "uploaded_at", "upload_date"},
			Fallbacks: []string{"created_at", "timestamp", "time", "date", "added"}, Required: true,
		},
		status: {Name: "status"},
	}
	appendMembers := func(object []byte, values [][]byte) (_ []byte, err error) {
		if len(values[user]) > 0 {
			if values[user], err = parseID("userId", values[user]); err != nil {
				return nil, err
			}
		}
		// A title of several lines must not depend on the file's line ends.
		values[name] = bytes.ReplaceAll(values[name], []byte("\r\n"), []byte("\n"))
		for _, text := range []struct{ field, limit int }{{name, maxNameBytes}, {preview, maxPreviewBytes}} {
			if value := values[text.field]; !utf8.Valid(value) {
				return nil, fieldError(columns[text.field].Name, value, errNotUTF8)
			} else if len(value) > text.limit {
				return nil, fieldError(columns[text.field].Name, value, fmt.Errorf("is longer than %d bytes", text.limit))
			}
		}
		millis, _, err := times.Parse(string(values[added]))
		if err == nil && (millis < 0 || time.UnixMilli(millis).UTC().Year() > 9999) {
			err = errors.New("must be between the years 1970 and 9999")
		}
		if err != nil {
			return nil, fieldError("addedDate", values[added], err)
		}
		values[added] = time.UnixMilli(millis).UTC().AppendFormat(nil, time.RFC3339Nano)
		stated := bytes.ToUpper(values[status])
		if !slices.Contains([]store.Status{"", store.Pending, store.Processing, store.Ready, store.Failed}, store.Status(stated)) {
			return nil, fieldError("status", values[status], errors.New("must be PENDING, PROCESSING, READY or ERROR (--column status= ignores the column)"))
		}
		values[status] = stated
		for field := name; field < len(columns); field++ {
			object = appendMember(object, columns[field].Name, values[field])
		}
		return object, nil
	}
	return &entries{columns, func(video string) string { return "/api/v1/catalog/" + url.PathEscape(video) }, appendMembers}
}

func totals() *entries {
	columns := []rowfile.Field{
		idField,
		{Name: "views", Aliases: []string{"view_count", "total_views"}, Fallbacks: []string{"count", "plays"}, Required: true},
		{Name: "likes", Aliases: []string{"like_count", "total_likes"}},
		{Name: "comments", Aliases: []string{"comment_count", "total_comments"}},
	}
	appendMembers := func(object []byte, values [][]byte) (_ []byte, err error) {
		if slices.Contains([]string{"total", "totals", "grand total", "sum"}, strings.ToLower(strings.TrimSuffix(string(values[0]), ":"))) {
			return nil, fieldError("videoId", values[0], errors.New("looks like the sum of the other rows"))
		}
		for field := 1; field < len(columns); field++ {
			var count int64
			if len(values[field]) > 0 || columns[field].Required {
				if count, err = parseCount(columns[field].Name, values[field]); err != nil {
					return nil, err
				}
			}
			object = strconv.AppendInt(fmt.Appendf(object, ",%q:", columns[field].Name), count, 10)
		}
		return object, nil
	}
	return &entries{columns, func(video string) string { return apiclient.VideoPath(video, "baseline") }, appendMembers}
}

func (e *entries) fields() []rowfile.Field { return e.columns }

// encode keys a row so that those of one video come together, in the file's order.
func (e *entries) encode(row *rowfile.Row) (extsort.Record, error) {
	video, err := parseID("videoId", row.Values[0])
	if err != nil {
		return extsort.Record{}, err
	}
	body, err := e.appendMembers(nil, row.Values)
	if err != nil {
		return extsort.Record{}, err
	}
	body[0] = '{'
	data := wire.AppendBytes(wire.AppendBytes(nil, video), binary.BigEndian.AppendUint64(nil, uint64(row.Line)))
	data = wire.AppendBytes(wire.AppendBytes(data, append(body, '}')), row.Raw)
	return extsort.Record{Major: xxhash.Sum64(video), Data: data}, nil
}

type entry struct {
	video, body string
	line        int
	raw         []byte
}

// eachEntry visits each row along with its video's first row, which may be itself.
func eachEntry(rows *extsort.Sorter, visit func(row, first entry) error) error {
	var first entry
	return rows.Each(func(record *extsort.Record) error {
		in := wire.NewReader(record.Data)
		row := entry{video: string(in.Bytes()), line: int(binary.BigEndian.Uint64(in.Bytes())), body: string(in.Bytes()), raw: in.Bytes()}
		if row.video != first.video {
			first = row
		}
		return visit(row, first)
	})
}

// review finds videos that are listed twice: nothing says which of two different rows is meant.
func (e *entries) review(job *Import, _ *rowfile.Reader) error {
	return eachEntry(job.rows, func(row, first entry) error {
		if row.body != first.body {
			job.summary.Good--
			return job.bad.add(row.line, row.raw, fmt.Errorf("videoId %q is also on line %d, with other values", row.video, first.line))
		}
		if row.line != first.line {
			job.summary.Repeated++
		}
		return nil
	})
}

func (e *entries) load(ctx context.Context, job *Import) error {
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(concurrentPuts)
	var loaded atomic.Int64
	err := eachEntry(job.rows, func(row, first entry) error {
		if row.line != first.line {
			return nil
		}
		group.Go(func() error {
			request := apiclient.Request{Method: http.MethodPut, Path: e.path(row.video), Body: []byte(row.body)}
			if err := job.persist(groupCtx, func(ctx context.Context) error { return job.client.Do(ctx, request, nil) }); err != nil {
				return fmt.Errorf("line %d: %w", row.line, err)
			}
			loaded.Add(1)
			job.progress.Advance(1)
			return nil
		})
		return groupCtx.Err()
	})
	err = cmp.Or(group.Wait(), err)
	job.summary.Loaded = loaded.Load()
	return err
}
