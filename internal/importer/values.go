package importer

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"viewtally/internal/event"
	"viewtally/internal/tally"
)

var (
	errMissing = errors.New("is missing")
	errNotUTF8 = errors.New("is not UTF-8: save the file in that encoding")
	errRounded = errors.New("looks like a number that a spreadsheet has rounded: export the column as text")

	roundedNumber = regexp.MustCompile(`^(\d)[.,](\d+)[Ee]\+(\d+)$|^\dE\+\d+$`)
	// Digits, plain or in groups of thousands (or of lakhs), and then perhaps a fraction of nothing.
	wholeNumber = regexp.MustCompile(`^\+?(\d+|[1-9]\d{0,2}(?:[,. '’_\x{a0}\x{202f}]\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3})(?:[.,]00?)?$`)
)

// fieldError names a field and its value before what is wrong with it.
func fieldError(name string, value []byte, cause error) error {
	if len(value) == 0 {
		return fmt.Errorf("%s %w", name, errMissing)
	}
	return fmt.Errorf("%s %.60q %w", name, value, cause)
}

// parseID checks an id as the server will.
func parseID(name string, text []byte) ([]byte, error) {
	id, err := event.NormalizeID(text)
	switch {
	case err != nil && !utf8.Valid(text):
		err = errNotUTF8
	case err == nil && bytes.IndexByte(id, '+') > 0 && roundedNumber.Match(id):
		err = errRounded
	}
	if err != nil {
		return nil, fieldError(name, text, err)
	}
	return id, nil
}

// parseCount reads a whole number. Since a count has no fraction, 1,234 and 1.234 both have four digits.
func parseCount(name string, text []byte) (int64, error) {
	// An exponent has lost nothing if it has a decimal for each place.
	if parts := roundedNumber.FindStringSubmatch(string(text)); parts != nil {
		if places, err := strconv.Atoi(parts[3]); err == nil && places <= len(parts[2]) && strings.Trim(parts[2][places:], "0") == "" {
			text = []byte(parts[1] + parts[2][:places])
		}
	}
	parts := wholeNumber.FindSubmatch(text)
	switch {
	case roundedNumber.Match(text):
		return 0, fieldError(name, text, errRounded)
	case parts == nil:
		return 0, fieldError(name, text, errors.New("must be a whole number, 0 or more"))
	case bytes.HasSuffix(text, []byte(".000")) && len(text) <= len("999.000"):
		return 0, fieldError(name, text, errors.New("could be thousands, or have three decimals: write it without the dot"))
	}
	count, err := strconv.ParseInt(strings.Map(keepDigit, string(parts[1])), 10, 64)
	if err != nil || count > tally.MaxBaseline {
		return 0, fieldError(name, text, fmt.Errorf("must be at most %d", tally.MaxBaseline))
	}
	return count, nil
}

func keepDigit(r rune) rune {
	if r < '0' || r > '9' {
		return -1
	}
	return r
}

// appendMember adds `,"name":"value"` to a JSON object, unless value is empty.
func appendMember(object []byte, name string, value []byte) []byte {
	if len(value) == 0 {
		return object
	}
	object = append(append(append(object, `,"`...), name...), `":`...)
	for _, c := range value {
		if c < ' ' || c > '~' || c == '"' || c == '\\' {
			quoted, _ := json.Marshal(string(value)) // a string always encodes
			return append(object, quoted...)
		}
	}
	return append(append(append(object, '"'), value...), '"')
}
