//go:build !linux

package load

import (
	"time"

	"golang.org/x/sys/unix"
)

// poller says which connections are ready. It costs more than Linux's, and its waits are whole milliseconds.
type poller struct {
	watched []unix.PollFd
	ready   []int
}

func newPoller(connections int) (*poller, error) {
	return &poller{watched: make([]unix.PollFd, connections)}, nil
}

func (p *poller) close()                   {}
func (p *poller) add(number, fd int) error { return p.awaitRoom(number, fd, false) }
func (p *poller) remove(number, _ int)     { p.watched[number].Fd = closed }

// awaitRoom chooses between waiting for room to write and waiting for input.
func (p *poller) awaitRoom(number, fd int, room bool) error {
	p.watched[number] = unix.PollFd{Fd: int32(fd), Events: unix.POLLIN}
	if room {
		p.watched[number].Events = unix.POLLOUT
	}
	return nil
}

func (p *poller) wait(limit time.Duration) ([]int, error) {
	if _, err := unix.Poll(p.watched, int(max(1, limit.Milliseconds()))); err == unix.EINTR {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	p.ready = p.ready[:0]
	for number, watched := range p.watched {
		if watched.Revents != 0 {
			p.ready = append(p.ready, number)
		}
	}
	return p.ready, nil
}

func read(fd int, into []byte) (int, error) { return unix.Read(fd, into) }
func write(fd int, from []byte) (int, error) {
	return unix.SendmsgN(fd, from, nil, nil, unix.MSG_NOSIGNAL)
}
