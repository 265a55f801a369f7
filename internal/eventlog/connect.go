package eventlog

import (
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"viewtally/config"
)

// Dialer opens a connection to the broker.
type Dialer func(options ...nats.Option) (*nats.Conn, error)

// ClusterDialer returns a Dialer for a NATS of its own.
func ClusterDialer(settings config.NATS) (Dialer, error) {
	common := []nats.Option{nats.Name("viewtally"), nats.PingInterval(time.Second), nats.MaxPingsOutstanding(4), nats.FlusherTimeout(CommitTimeout)}
	if settings.CredsFile != "" {
		common = append(common, nats.UserCredentials(settings.CredsFile))
	}
	if settings.User != "" {
		common = append(common, nats.UserInfo(settings.User, string(settings.Password)))
	}
	if settings.Token != "" {
		common = append(common, nats.Token(string(settings.Token)))
	}
	secure, err := settings.TLS.Load()
	if err != nil {
		return nil, err
	}
	if secure != nil {
		common = append(common, nats.Secure(secure))
	}
	return func(options ...nats.Option) (*nats.Conn, error) {
		return nats.Connect(string(settings.URL), append(options, common...)...)
	}, nil
}

// Broker is a nats-server inside this process. It listens on no port.
type Broker struct{ server *server.Server }

// StartBroker starts a broker whose streams are in dir. The caller must hold the folder's lock: NATS takes none.
func StartBroker(dir string, log *slog.Logger) (*Broker, error) {
	s, err := server.NewServer(&server.Options{
		ServerName: "embedded",
		DontListen: true,
		NoSigs:     true,
		JetStream:  true,
		StoreDir:   dir,
		// Without it, an acknowledgement comes up to two minutes before the fsync.
		SyncAlways: true,
		// The default is a share of the space free at start-up. Log.Admit watches the disk as it is.
		JetStreamMaxStore:  math.MaxInt64 / 2,
		JetStreamMaxMemory: 64 << 20,
	})
	if err != nil {
		return nil, fmt.Errorf("start the embedded broker: %w", err)
	}
	s.SetLoggerV2(brokerLogger{log}, false, false, false)
	s.Start()
	if !s.ReadyForConnections(time.Minute) || !s.JetStreamEnabled() {
		s.Shutdown()
		return nil, errors.New("the embedded broker did not start: see the messages above")
	}
	return &Broker{s}, nil
}

// InProcessConn implements nats.InProcessConnProvider.
func (b *Broker) InProcessConn() (net.Conn, error) { return b.server.InProcessConn() }

// Dial is the broker's Dialer.
func (b *Broker) Dial(options ...nats.Option) (*nats.Conn, error) {
	return nats.Connect("", append(options, nats.InProcessServer(b))...)
}

// Close stops the broker, and waits until its files are closed.
func (b *Broker) Close() error {
	b.server.Shutdown()
	b.server.WaitForShutdown()
	return nil
}

type brokerLogger struct{ log *slog.Logger }

func (l brokerLogger) Noticef(f string, a ...any) {
	l.log.Debug("nats", "message", fmt.Sprintf(f, a...))
}
func (l brokerLogger) Warnf(f string, a ...any) { l.log.Warn("nats", "message", fmt.Sprintf(f, a...)) }
func (l brokerLogger) Errorf(f string, a ...any) {
	l.log.Error("nats", "message", fmt.Sprintf(f, a...))
}
func (l brokerLogger) Fatalf(f string, a ...any) { l.Errorf(f, a...) }
func (brokerLogger) Debugf(string, ...any)       {}
func (brokerLogger) Tracef(string, ...any)       {}
