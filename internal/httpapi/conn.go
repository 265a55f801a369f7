package httpapi

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// conn is a TCP connection that costs less a request. The server sets three
// deadlines for each, and each would move a timer: here one moves only before a wait.
// And its system calls skip the runtime's guard against blocking, which they cannot do.
type conn struct {
	net.Conn
	reads, writes direction
	release       func()
}

func newConn(tcp *net.TCPConn, release func()) (net.Conn, error) {
	raw, err := tcp.SyscallConn()
	if err != nil {
		return nil, errors.Join(err, tcp.Close())
	}
	c := &conn{
		Conn: tcp, release: sync.OnceFunc(release),
		reads:  direction{call: readNow, run: raw.Read, arm: tcp.SetReadDeadline},
		writes: direction{call: writeNow, run: raw.Write, arm: tcp.SetWriteDeadline},
	}
	c.reads.attempt, c.writes.attempt = c.reads.try, c.writes.try
	return c, nil
}

// direction is the reading or the writing half of a connection. One goroutine uses it at a time.
type direction struct {
	call    func(fd uintptr, buffer []byte) (int, syscall.Errno)
	run     func(attempt func(fd uintptr) bool) error
	arm     func(time.Time) error
	attempt func(fd uintptr) bool // try, bound once so that no call allocates

	// In Unix nanoseconds, or 0 for none. Any goroutine may extend the deadline.
	deadline atomic.Int64
	armed    int64

	buffer []byte
	n      int
	errno  syscall.Errno
}

// try reports false if the caller must wait for the socket.
func (d *direction) try(fd uintptr) bool {
	for d.errno = syscall.EINTR; d.errno == syscall.EINTR; {
		d.n, d.errno = d.call(fd, d.buffer)
	}
	if d.errno == syscall.EAGAIN {
		d.rearm()
	}
	return d.errno != syscall.EAGAIN
}

// rearm moves the timer to the deadline, unless it is near enough already.
func (d *direction) rearm() (hasMoved bool) {
	deadline := d.deadline.Load()
	if time.Duration(deadline-d.armed).Abs() < 100*time.Millisecond {
		return false
	}
	var at time.Time
	if d.armed = deadline; deadline != 0 {
		at = time.Unix(0, deadline)
	}
	_ = d.arm(at) // it fails only on a closed connection, and then so does the wait
	return true
}

func (d *direction) setDeadline(t time.Time) error {
	if t.IsZero() {
		d.deadline.Store(0)
	} else {
		d.deadline.Store(t.UnixNano())
	}
	return nil
}

func (d *direction) transfer(buffer []byte) (int, error) {
	d.buffer = buffer
	err := d.run(d.attempt)
	if err != nil && errors.Is(err, os.ErrDeadlineExceeded) && d.rearm() {
		err = d.run(d.attempt) // that was an earlier deadline's timer
	}
	d.buffer = nil
	switch {
	case err != nil:
		return 0, err
	case d.errno != 0:
		return 0, d.errno
	}
	return d.n, nil
}

func (c *conn) Read(buffer []byte) (int, error) {
	if len(buffer) == 0 {
		return 0, nil
	}
	n, err := c.reads.transfer(buffer)
	if n == 0 && err == nil {
		err = io.EOF
	}
	return n, err
}

func (c *conn) Write(buffer []byte) (written int, err error) {
	for n := 0; written < len(buffer) && err == nil; written += n {
		n, err = c.writes.transfer(buffer[written:])
	}
	return written, err
}

func (c *conn) SetReadDeadline(t time.Time) error { return c.reads.setDeadline(t) }

func (c *conn) SetWriteDeadline(t time.Time) error { return c.writes.setDeadline(t) }

func (c *conn) SetDeadline(t time.Time) error {
	return errors.Join(c.reads.setDeadline(t), c.writes.setDeadline(t))
}

func (c *conn) Close() error {
	c.release()
	return c.Conn.Close()
}
