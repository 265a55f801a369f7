package query

import (
	"bytes"
	"encoding/json"
	"strconv"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/valyala/fasthttp"

	"viewtally/internal/httpapi"
)

// In the spelling that fasthttp would give them, which spares it the work.
var (
	etagHeader         = []byte("Etag")
	cacheControlHeader = []byte(fasthttp.HeaderCacheControl)
	cacheForASecond    = []byte("public, max-age=1")
)

const staleHeader = "Viewtally-Stale-Seconds"

// reply is a public read's answer, ready to send. Its tag depends on its body
// alone, so that all instances agree on it. It is never changed once made.
type reply struct{ body, etag []byte }

func newReply(body []byte) reply {
	etag := append(make([]byte, 0, 16), '"')
	return reply{body: body, etag: append(strconv.AppendUint(etag, xxhash.Sum64(body), 36), '"')}
}

func jsonReply(value any) (reply, error) {
	body, err := json.Marshal(value)
	return newReply(body), err
}

func (r *reply) send(ctx *fasthttp.RequestCtx) { r.sendAs(ctx, "application/json") }

func (r *reply) sendAs(ctx *fasthttp.RequestCtx, contentType string) {
	ctx.Response.Header.SetCanonical(cacheControlHeader, cacheForASecond)
	ctx.Response.Header.SetCanonical(etagHeader, r.etag)
	// Tags are quoted, so this finds one in a list, and one that a proxy made weak.
	if held := ctx.Request.Header.Peek(fasthttp.HeaderIfNoneMatch); bytes.Contains(held, r.etag) || string(held) == "*" {
		ctx.SetStatusCode(fasthttp.StatusNotModified)
		return
	}
	ctx.SetContentType(contentType)
	ctx.SetBody(r.body)
}

func markStale(ctx *fasthttp.RequestCtx, age time.Duration) {
	ctx.Response.Header.Set(staleHeader, strconv.Itoa(int(age.Seconds())))
}

// sendPrivate answers a caller with the token.
func sendPrivate(ctx *fasthttp.RequestCtx, status int, value any) error {
	ctx.Response.Header.Set(fasthttp.HeaderCacheControl, "no-store")
	return httpapi.WriteJSON(ctx, status, value)
}
