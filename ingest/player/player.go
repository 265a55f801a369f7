// Package player serves the script that reports views from a web page.
package player

import (
	"bytes"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"regexp"

	"github.com/valyala/fasthttp"

	"viewtally/internal/httpapi"
)

//go:embed player.js
var source []byte

var commentLineOrIndent = regexp.MustCompile(`(?m)^\s*(//|/\*\*|\*).*\n|^\s+`)

// Route returns the route of GET /player.js.
func Route() httpapi.Route {
	script := commentLineOrIndent.ReplaceAll(source, nil)
	gzipped := fasthttp.AppendGzipBytesLevel(nil, script, fasthttp.CompressBestCompression)
	digest := sha256.Sum256(script)
	tag := fmt.Appendf(nil, `"%x"`, digest[:8])
	// Weak, because it stands for both encodings.
	weakTag := "W/" + string(tag)

	handle := func(ctx *fasthttp.RequestCtx, _ []byte) error {
		header := &ctx.Response.Header
		header.Set(fasthttp.HeaderETag, weakTag)
		header.Set(fasthttp.HeaderCacheControl, "public, max-age=3600, stale-while-revalidate=86400")
		header.Set(fasthttp.HeaderVary, "Origin, Accept-Encoding")
		// Without it, cross-origin isolated pages may not load the script.
		header.Set(fasthttp.HeaderCrossOriginResourcePolicy, "cross-origin")
		if bytes.Contains(ctx.Request.Header.Peek(fasthttp.HeaderIfNoneMatch), tag) {
			ctx.SetStatusCode(fasthttp.StatusNotModified)
			return nil
		}
		header.SetContentType("text/javascript; charset=utf-8")
		body := script
		if ctx.Request.Header.HasAcceptEncoding("gzip") {
			header.SetContentEncoding("gzip")
			body = gzipped
		}
		ctx.Response.SetBodyRaw(body)
		return nil
	}
	return httpapi.Route{Method: fasthttp.MethodGet, Path: "/player.js", Access: httpapi.Public, Handle: handle}
}
