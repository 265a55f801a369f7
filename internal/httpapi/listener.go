package httpapi

import (
	"net"
	"sync"
)

const (
	maxConnections = 16384
	// Beyond this many, a connection is closed after its reply, so that idle ones cannot lock new viewers out.
	maxKeptConnections = maxConnections / 4 * 3
)

// Listener is a TCP listener that counts its connections. At the limit it
// leaves new ones waiting in the kernel's queue.
type Listener struct {
	net.Listener
	open      chan struct{}
	closed    chan struct{}
	closeOnce sync.Once
}

// NewListener wraps a TCP listener.
func NewListener(tcp net.Listener) *Listener {
	return &Listener{Listener: tcp, open: make(chan struct{}, maxConnections), closed: make(chan struct{})}
}

// Connections returns how many are open.
func (l *Listener) Connections() int { return max(len(l.open)-1, 0) } // Accept holds one place while it waits

// Accept implements net.Listener.
func (l *Listener) Accept() (net.Conn, error) {
	select {
	case l.open <- struct{}{}:
	case <-l.closed:
		return nil, net.ErrClosed
	}
	accepted, err := l.Listener.Accept()
	if err == nil {
		accepted, err = newConn(accepted.(*net.TCPConn), func() { <-l.open })
	}
	if err != nil {
		<-l.open
	}
	return accepted, err
}

// Close implements net.Listener.
func (l *Listener) Close() error {
	l.closeOnce.Do(func() { close(l.closed) })
	return l.Listener.Close()
}
