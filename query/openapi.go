package query

import (
	_ "embed" // for the API description

	"github.com/valyala/fasthttp"

	"viewtally/internal/httpapi"
)

//go:embed openapi.yaml
var openAPI []byte

// OpenAPIRoute serves the description of the whole API. It needs no store.
func OpenAPIRoute() httpapi.Route {
	description := newReply(openAPI)
	return httpapi.Route{Method: fasthttp.MethodGet, Path: "/openapi.yaml", Access: httpapi.Public, Handle: func(ctx *fasthttp.RequestCtx, _ []byte) error {
		description.sendAs(ctx, "application/yaml")
		return nil
	}}
}
