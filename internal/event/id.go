package event

import (
	"bytes"
	"errors"
	"unicode"
	"unicode/utf8"
)

// MaxIDBytes is the longest video, user, session or playback id.
const MaxIDBytes = 256

// ErrBadID reads well after a field's name.
var ErrBadID = errors.New("must be 1 to 256 bytes of UTF-8 without control characters")

// NormalizeID checks an id and lower-cases it if it is a UUID. It never changes
// id, and allocates only when the result differs.
func NormalizeID(id []byte) ([]byte, error) {
	if len(id) == 0 || len(id) > MaxIDBytes {
		return nil, ErrBadID
	}
	hasUpper := false
	for i, c := range id {
		if c < ' ' || c > '~' {
			if !utf8.Valid(id[i:]) || bytes.ContainsFunc(id[i:], unicode.IsControl) {
				return nil, ErrBadID
			}
			return id, nil
		}
		if 'A' <= c && c <= 'F' {
			hasUpper = true
		}
	}
	if hasUpper && isUUID(id) {
		return bytes.ToLower(id), nil
	}
	return id, nil
}

func isUUID(id []byte) bool {
	if len(id) != 36 {
		return false
	}
	for i, c := range id {
		if i == 8 || i == 13 || i == 18 || i == 23 {
			if c != '-' {
				return false
			}
		} else if lower := c | 0x20; (c < '0' || c > '9') && (lower < 'a' || lower > 'f') {
			return false
		}
	}
	return true
}
