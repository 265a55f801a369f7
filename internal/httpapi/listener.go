package httpapi

import (
	"net"
	"sync"
)

const (
	maxConnections = 16384
	// Beyond this many, a new connection is closed after its reply, so that idle ones cannot lock viewers out.
	maxKeptConnections = maxConnections / 4 * 3
)

// Listener is a TCP listener that counts its connections. At the limit it
// leaves new ones waiting in the kernel's queue.
type Listener struct {
	net.Listener
	open      chan struct{}
	closed    chan struct{}
	closeOnce sync.Once
	express   *expressLane
}

// NewListener wraps a TCP listener, for Serve.
func NewListener(tcp net.Listener) *Listener {
	return &Listener{Listener: tcp, open: make(chan struct{}, maxConnections), closed: make(chan struct{})}
}

// Connections returns how many are open.
func (l *Listener) Connections() int { return max(len(l.open)-1, 0) } // Accept holds one place while it waits

func (l *Listener) release() { <-l.open }

// Accept implements net.Listener.
func (l *Listener) Accept() (net.Conn, error) {
	select {
	case l.open <- struct{}{}:
	case <-l.closed:
		return nil, net.ErrClosed
	}
	tcp, err := l.Listener.Accept()
	if err != nil {
		l.release()
		return nil, err
	}
	return &conn{socket: tcp.(socket), peer: &peer{tcp.LocalAddr(), tcp.RemoteAddr(), l}, requestsToGo: 1}, nil
}

// Close implements net.Listener.
func (l *Listener) Close() (err error) {
	l.closeOnce.Do(func() {
		close(l.closed)
		err = l.Listener.Close()
	})
	return err
}

// returns is the listener through which the express lane hands connections back to fasthttp.
type returns struct {
	*Listener
	conns chan *conn
}

func (r returns) Accept() (net.Conn, error) {
	select {
	case c := <-r.conns:
		return c, nil
	case <-r.closed:
		return nil, net.ErrClosed
	}
}

func (r returns) give(c *conn) {
	select {
	case r.conns <- c:
	case <-r.closed:
		_ = c.Close()
	}
}
