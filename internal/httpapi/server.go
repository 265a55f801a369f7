package httpapi

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/valyala/fasthttp"
)

const (
	maxHeaderBytes = 32 << 10 // a site's cookies come with every beacon
	readTimeout    = 10 * time.Second
	// Longer than load balancers keep an idle connection, so that they close first and lose no request.
	idleTimeout  = 11 * time.Minute
	writeTimeout = 30 * time.Second
	drainTimeout = 5 * time.Second
)

// Serve answers requests until ctx ends, and then waits for those in flight.
func Serve(ctx context.Context, listener *Listener, router *Router) error {
	server := &fasthttp.Server{
		Handler: func(ctx *fasthttp.RequestCtx) {
			router.Handle(ctx)
			if listener.isCrowded() {
				ctx.SetConnectionClose()
			}
		},
		ConnState:                    func(c net.Conn, state fasthttp.ConnState) { c.(*conn).isIdle = state == fasthttp.StateIdle },
		ErrorHandler:                 answerUnparsed,
		Concurrency:                  2 * maxConnections, // out of reach: its own refusal is not a problem+json
		ReadBufferSize:               maxHeaderBytes,
		ReadTimeout:                  readTimeout,
		IdleTimeout:                  idleTimeout,
		WriteTimeout:                 writeTimeout,
		StreamRequestBody:            true,
		MaxRequestBodySize:           prefetchedBytes,
		DisablePreParseMultipartForm: true,
		NoDefaultServerHeader:        true,
		NoDefaultContentType:         true,
		CloseOnShutdown:              true,
		Logger:                       silent{},
	}
	express, err := startExpressLane(router, listener)
	if err != nil {
		return err
	}
	listener.express = express
	served := make(chan error, 1)
	go func() { served <- server.Serve(listener) }()
	select {
	case err = <-served:
	case <-ctx.Done():
	}
	express.stop()
	_ = listener.Close() // the shutdown below misses it if Serve has not begun
	drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
	defer cancel()
	if server.ShutdownWithContext(drain) != nil {
		router.log.Warn("some requests were still open at shutdown")
	}
	return err
}

// silent drops fasthttp's log, whose lines hold client addresses.
type silent struct{}

func (silent) Printf(string, ...any) {}

// answerUnparsed replies to what is not an HTTP request. The cause is left out: it quotes the input.
func answerUnparsed(ctx *fasthttp.RequestCtx, cause error) {
	problem := BadRequest("the request is not valid HTTP/1.1")
	if _, ok := errors.AsType[*fasthttp.ErrSmallBuffer](cause); ok {
		problem = Errorf(fasthttp.StatusRequestHeaderFieldsTooLarge, "the address and headers are larger than %d KiB", maxHeaderBytes>>10)
	} else if netErr, ok := errors.AsType[net.Error](cause); ok && netErr.Timeout() {
		problem = Errorf(fasthttp.StatusRequestTimeout, "the request did not arrive within %s", readTimeout)
	}
	problem.write(ctx)
}
