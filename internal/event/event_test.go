package event

import (
	"encoding/hex"
	"reflect"
	"strings"
	"testing"
)

var sample = []Event{
	{Video: []byte("a"), Viewer: 1, Time: 1000, ReceivedAt: 1000, Verdict: Pending},
	{
		Video: []byte("b"), User: []byte("u"), UserAgent: []byte("ua"), Time: 5, ReceivedAt: 1000, Viewer: 2, Network: 3, Playback: 4,
		Lat: -900, Lon: 1800, HasLocation: true, PublicNetwork: true, Kind: Comment, Verdict: Bot,
	},
}

// The bytes of format 1. Logs hold them, so they must always decode to the same events.
const sampleHex = "0101" + "0a000000" + "f0000000" + "58020000" + "e8030000" +
	"0008" + "e80300000000" + "0100000000000000" + "0161" +
	"7f23" + "e80300000000" + "0200000000000000" + "0162" + "0175" + "027561" + "0300000000000000" + "0400000000000000" + "08077cfc" + "c60f"

func decodeAll(data []byte) (record Record, events []Event, err error) {
	if record, err = ParseRecord(data); err != nil {
		return record, nil, err
	}
	var e Event
	cursor := record.Cursor()
	for cursor.Next(&e) {
		events = append(events, e)
	}
	return record, events, cursor.Err()
}

func encodeAll(t RecordType, limits Limits, events []Event) []byte {
	data := AppendHeader(nil, t, limits)
	for i := range events {
		data = AppendEvent(data, &events[i])
	}
	return data
}

func TestTheStoredFormatHolds(t *testing.T) {
	limits := Limits{10, 240, 600, 1000}
	data := encodeAll(KeyedEvents, limits, sample)
	if got := hex.EncodeToString(data); got != sampleHex {
		t.Errorf("got  %s\nwant %s", got, sampleHex)
	}
	record, events, err := decodeAll(data)
	if err != nil || record.Type != KeyedEvents || record.Limits != limits || !reflect.DeepEqual(events, sample) {
		t.Errorf("got %+v and %+v (error %v)", record, events, err)
	}
	if _, _, err := decodeAll(data[:len(data)-1]); err == nil {
		t.Error("a record that was cut short decoded")
	}
	data[0]++
	if _, err := ParseRecord(data); err == nil || !strings.Contains(err.Error(), "version 2") {
		t.Errorf("a newer record gave the error %v", err)
	}
}

func FuzzRecord(f *testing.F) {
	f.Add(encodeAll(Events, Limits{}, sample))
	f.Add(encodeAll(Squeeze, Limits{}, nil))
	f.Fuzz(func(t *testing.T, data []byte) {
		record, events, err := decodeAll(data)
		if err != nil {
			return
		}
		// An event may have several spellings, but its own encoding must be stable.
		encoded := encodeAll(record.Type, record.Limits, events)
		_, again, err := decodeAll(encoded)
		if err != nil || len(again) != len(events) || string(encodeAll(record.Type, record.Limits, again)) != string(encoded) {
			t.Errorf("%+v came back as %+v (error %v)", events, again, err)
		}
	})
}

func TestNormalizeID(t *testing.T) {
	const uuid = "59530a4b-77e7-4ce4-a88d-0f11b3d61408"
	notUUID := strings.ToUpper(uuid[:35]) + "G"
	for id, want := range map[string]string{
		strings.ToUpper(uuid): uuid, notUUID: notUUID, "007": "007", "Ab ü/": "Ab ü/", strings.Repeat("é", 128): strings.Repeat("é", 128),
		"": "", strings.Repeat("é", 128) + "x": "", "a\n": "", "\x7f": "", "ü\u0085": "", "ü\xc3": "",
	} {
		if got, err := NormalizeID([]byte(id)); string(got) != want || (err != nil) != (want == "") {
			t.Errorf("%q gave %q (error %v), want %q", id, got, err, want)
		}
	}
}
