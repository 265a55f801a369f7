package query

import (
	"bytes"
	"encoding/json"
	"errors"
	"unicode/utf8"

	"github.com/valyala/fasthttp"

	"viewtally/internal/httpapi"
)

const maxBodyBytes = 64 << 10

// fields is a request's JSON object. Fields that no one asks for are ignored,
// so that a backend can send its own record of a video as it is.
type fields map[string]json.RawMessage

func readFields(ctx *fasthttp.RequestCtx) (fields, error) {
	body, err := httpapi.Body(ctx, maxBodyBytes)
	if err != nil {
		return nil, err
	}
	return parseFields(body)
}

func parseFields(body []byte) (parsed fields, err error) {
	if !utf8.Valid(body) {
		return nil, httpapi.BadRequest("the body must be UTF-8")
	}
	err = json.Unmarshal(bytes.TrimPrefix(body, []byte("\uFEFF")), &parsed)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, httpapi.BadRequest("the body must be a JSON object: %v at byte %d", syntax, syntax.Offset)
	}
	if err != nil || parsed == nil {
		return nil, httpapi.BadRequest("the body must be a JSON object")
	}
	return parsed, nil
}

func (f fields) has(name string) bool { return len(f[name]) > 0 && string(f[name]) != "null" }

// text returns a string field, which is empty if absent or null. ok is false for any other type.
func (f fields) text(name string) (text string, ok bool) {
	ok = !f.has(name) || json.Unmarshal(f[name], &text) == nil
	return text, ok
}

// id is text, except that an integer is read as its digits.
func (f fields) id(name string) (id string, ok bool) {
	if f.has(name) && len(bytes.Trim(f[name], "-0123456789")) == 0 {
		return string(f[name]), true
	}
	return f.text(name)
}
