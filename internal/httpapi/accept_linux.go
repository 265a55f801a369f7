package httpapi

import (
	"context"
	"errors"
	"net"
	"syscall"

	"golang.org/x/sys/unix"

	"viewtally/internal/retry"
)

// entrance is the listening socket, as one loop watches it. Many proxies open a connection
// for each beacon, and net.Listener would spend more on that than the beacon costs.
type entrance struct {
	*Listener
	fd      int32
	backoff retry.Backoff
}

// openEntrance must come before the loop runs.
func (l *loop) openEntrance(listener *Listener) error {
	fd, err := duplicate(listener.tcp)
	if err != nil {
		return err
	}
	l.entrance = &entrance{Listener: listener, fd: fd}
	// While the original is open, Go's runtime wakes a thread for each connection. Connections inherit the option.
	return errors.Join(listener.tcp.Close(), unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NODELAY, 1), l.poller.add(fd))
}

func (l *loop) closeEntrance() {
	if e := l.entrance; e != nil {
		l.poller.remove(e.fd)
		_ = unix.Close(int(e.fd))
		l.entrance = nil
	}
}

// accept takes a few connections, so that those already open get their turn too.
func (l *loop) accept() {
	e := l.entrance
	for range 32 {
		select {
		case e.open <- struct{}{}:
		default:
			l.pauseEntrance()
			return
		}
		fd, address, err := syscall.Accept4(int(e.fd), unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC)
		if err != nil {
			e.release()
			if !errors.Is(err, unix.EAGAIN) && !errors.Is(err, unix.ECONNABORTED) {
				l.pauseEntrance() // out of descriptors or memory
			}
			return
		}
		e.backoff = retry.Backoff{}
		c := &client{fd: int32(fd), peer: &peer{tcpAddress(address), e.Listener}, expires: l.now.Add(readTimeout)}
		if other := l.lane.nextLoop(); other == l || !other.poller.post(func() { other.greet(c) }) {
			l.greet(c)
		}
	}
}

// greet reads at once. The request is mostly there, and if it is the only one, the connection is never watched.
func (l *loop) greet(c *client) {
	l.clients[c.fd] = c
	l.read(c)
}

// pauseEntrance leaves new connections waiting in the kernel's queue.
func (l *loop) pauseEntrance() {
	e := l.entrance
	l.poller.remove(e.fd)
	go func() {
		_ = e.backoff.Wait(context.Background())
		l.poller.post(func() {
			if l.entrance != nil && l.poller.add(e.fd) != nil {
				l.pauseEntrance()
			}
		})
	}()
}

func tcpAddress(address syscall.Sockaddr) *net.TCPAddr {
	if v4, ok := address.(*syscall.SockaddrInet4); ok {
		return &net.TCPAddr{IP: v4.Addr[:], Port: v4.Port}
	}
	v6 := address.(*syscall.SockaddrInet6)
	return &net.TCPAddr{IP: v6.Addr[:], Port: v6.Port}
}

// duplicate returns a descriptor that Go's runtime does not manage.
func duplicate(socket syscall.Conn) (int32, error) {
	raw, err := socket.SyscallConn()
	if err != nil {
		return 0, err
	}
	var fd int
	controlErr := raw.Control(func(original uintptr) { fd, err = unix.FcntlInt(original, unix.F_DUPFD_CLOEXEC, 0) })
	return int32(fd), errors.Join(controlErr, err)
}
