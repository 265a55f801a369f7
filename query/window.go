package query

import (
	"slices"
	"strconv"
	"time"

	"github.com/valyala/fasthttp"

	"viewtally/internal/event"
	"viewtally/internal/httpapi"
	"viewtally/internal/tally"
)

// windowDays lists the lengths of the windows, shortest first.
var windowDays = [...]int{1, 7, 30}

const (
	windows     = len(windowDays)
	defaultDays = 7
)

var errIntervalDays = httpapi.BadRequest("intervalDays must be 1, 7 or 30")

// windowOf returns a length's place in windowDays.
func windowOf(days int) (int, error) {
	if window := slices.Index(windowDays[:], days); window >= 0 {
		return window, nil
	}
	return 0, errIntervalDays
}

// intParameter returns a query parameter, or -1, which none allows, if it is not a plain integer.
func intParameter(ctx *fasthttp.RequestCtx, name string, absent int) int {
	args := ctx.QueryArgs()
	text := args.Peek(name)
	if len(text) == 0 && !args.Has(name) {
		return absent
	}
	value, err := strconv.ParseUint(string(text), 10, 31)
	if err != nil {
		return -1
	}
	return int(value)
}

// hour is a UTC hour, counted from 1970-01-01.
type hour int64

func hourOf(t time.Time) hour { return hour(t.UnixMilli() / event.HourMillis) }

func (h hour) start() time.Time { return time.UnixMilli(int64(h) * event.HourMillis).UTC() }

func (h hour) day() int32 { return int32(h / 24) }

// firstOf returns the first hour of the window that ends with h.
func (h hour) firstOf(window int) hour { return h - hour(windowDays[window]*24-1) }

// hoursWithin returns those of a bucket's tallies that are from first to last, and the hour at which they start.
func hoursWithin(bucket *tally.DayBucket, first, last hour) (start hour, views []uint32) {
	midnight := hour(bucket.Day) * 24
	start, end := max(first, midnight), min(last+1, midnight+24)
	if start >= end {
		return start, nil
	}
	return start, bucket.Hours[start-midnight : end-midnight]
}
