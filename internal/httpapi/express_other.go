//go:build !linux

package httpapi

// expressLane needs epoll. Without it, fasthttp serves every request.
type expressLane struct{}

func startExpressLane(*Router, returns) (*expressLane, error) { return &expressLane{}, nil }

func (*expressLane) adopt(socket, *peer) bool { return false }
func (*expressLane) stop()                    {}
