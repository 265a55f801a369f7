package httpapi

import (
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// expressLane spreads connections over event loops.
type expressLane struct {
	loops   []*loop
	adopted atomic.Uint32
	running sync.WaitGroup
}

func startExpressLane(router *Router, back returns) (*expressLane, error) {
	lane := new(expressLane)
	// The other half of the cores is for the log and its readers.
	for range max(runtime.GOMAXPROCS(0)/2, 1) {
		poller, err := newPoller()
		if err != nil {
			lane.stop()
			return nil, err
		}
		l := &loop{
			lane: lane, poller: poller, back: back, exchange: newExchange(router), input: make([]byte, maxHeaderBytes),
			clients: map[int32]*client{}, waiting: map[Promise]*[]*client{},
		}
		lane.loops = append(lane.loops, l)
		lane.running.Go(l.run)
	}
	return lane, nil
}

// adopt takes over an idle connection, through a descriptor of its own. The caller still closes from.
func (lane *expressLane) adopt(from socket, p *peer) bool {
	raw, err := from.SyscallConn()
	if err != nil {
		return false
	}
	fd := -1
	if raw.Control(func(original uintptr) { fd, err = unix.FcntlInt(original, unix.F_DUPFD_CLOEXEC, 0) }) != nil || err != nil {
		return false
	}
	l := lane.loops[lane.adopted.Add(1)%uint32(len(lane.loops))]
	isPosted := l.poller.post(func() {
		c := &client{fd: int32(fd), peer: p, lastActive: l.now}
		l.clients[c.fd] = c
		l.watch(c)
	})
	if !isPosted {
		_ = unix.Close(fd)
	}
	return isPosted
}

// stop sends the replies that are still owed, and closes every connection.
func (lane *expressLane) stop() {
	for _, l := range lane.loops {
		l.poller.post(func() { l.isStopping = true })
	}
	lane.running.Wait()
}

// loop serves its clients on one goroutine. Others reach it only through poller.post.
type loop struct {
	lane     *expressLane
	poller   *poller
	back     returns
	exchange *exchange
	input    []byte

	clients    map[int32]*client
	waiting    map[Promise]*[]*client
	now        time.Time
	isStopping bool
}

type client struct {
	fd         int32
	isWatched  bool
	peer       *peer
	lastActive time.Time
	postponed  // its promise is nil unless a reply is owed
}

func (l *loop) run() {
	for nextSweep := time.Now(); !l.isStopping || len(l.waiting) > 0; {
		ready := l.poller.wait(nextSweep)
		l.now = time.Now()
		for i := range ready {
			if c := l.clients[ready[i].Fd]; c != nil {
				l.read(c)
			}
		}
		l.poller.runPosted()
		if l.now.After(nextSweep) {
			l.closeIdle(l.now.Add(-idleTimeout))
			nextSweep = l.now.Add(idleTimeout / 10)
		}
	}
	l.poller.close()
	for _, c := range l.clients {
		l.close(c)
	}
}

func (l *loop) read(c *client) {
	if c.promise != nil || l.isStopping {
		l.unwatch(c) // it has pipelined a request or hung up, and that must wait its turn
		return
	}
	n, errno := receive(c.fd, l.input)
	if errno == unix.EAGAIN || errno == unix.EINTR {
		return
	}
	if errno != 0 || n == 0 {
		l.close(c)
		return
	}
	c.lastActive = l.now
	switch reply, ok := l.exchange.serve(l.input[:n], c.peer, &c.postponed); {
	case !ok:
		go l.back.give(l.release(c, append([]byte(nil), l.input[:n]...)))
	case c.promise != nil:
		l.await(c)
	default:
		l.write(c, reply)
	}
}

func (l *loop) await(c *client) {
	promise := c.promise
	clients := l.waiting[promise]
	if clients == nil {
		clients = new([]*client)
		l.waiting[promise] = clients
		go func() {
			outcome := promise.Wait()
			l.poller.post(func() {
				delete(l.waiting, promise)
				for _, c := range *clients {
					c.promise = nil
					l.write(c, l.exchange.settle(&c.postponed, outcome, l.now, l.isStopping))
				}
			})
		}()
	}
	*clients = append(*clients, c)
}

func (l *loop) write(c *client, reply []byte) {
	switch n, errno := send(c.fd, reply); {
	case errno == 0 && n == len(reply):
		l.watch(c)
	case errno == 0 || errno == unix.EAGAIN || errno == unix.EINTR:
		go l.lane.finishWrite(l.release(c, nil), append([]byte(nil), reply[max(n, 0):]...))
	default:
		l.close(c)
	}
}

// finishWrite waits for a client that reads slowly, away from the loop.
func (lane *expressLane) finishWrite(c *conn, rest []byte) {
	_ = c.SetWriteDeadline(time.Now().Add(writeTimeout)) // a closed connection fails the write
	if _, err := c.Write(rest); err == nil && lane.adopt(c.socket, c.peer) {
		c.isGone.Store(true)
	}
	_ = c.Close()
}

// release gives a connection up to a goroutine.
func (l *loop) release(c *client, unread []byte) *conn {
	l.unwatch(c)
	delete(l.clients, c.fd)
	return &conn{socket: os.NewFile(uintptr(c.fd), "client"), peer: c.peer, unread: unread, requestsToGo: requestsBeforeReturn}
}

func (l *loop) watch(c *client) {
	if c.isWatched {
		return
	}
	if c.isWatched = l.poller.add(c.fd) == nil; !c.isWatched {
		l.close(c)
	}
}

func (l *loop) unwatch(c *client) {
	if c.isWatched {
		l.poller.remove(c.fd)
		c.isWatched = false
	}
}

func (l *loop) close(c *client) {
	l.unwatch(c) // closing would not do it while another descriptor of the socket is open
	delete(l.clients, c.fd)
	_ = unix.Close(int(c.fd))
	c.peer.listener.release()
}

func (l *loop) closeIdle(before time.Time) {
	for _, c := range l.clients {
		if c.promise == nil && c.lastActive.Before(before) {
			l.close(c)
		}
	}
}
