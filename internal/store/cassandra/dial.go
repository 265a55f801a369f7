package cassandra

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gocql/gocql"

	"viewtally/config"
)

const (
	connectTimeout = 5 * time.Second
	// Longer than Cassandra's own limits, so that its more telling error comes first.
	requestTimeout = 12 * time.Second
)

// refusal is a failure that needs an operator: waiting will not help.
type refusal struct{ error }

func refuse(format string, args ...any) error { return refusal{fmt.Errorf(format, args...)} }

func (r refusal) Unwrap() error { return r.error }

type dialer struct {
	settings config.Storage
	tls      *tls.Config
	log      *slog.Logger
	meter    meter
}

// dial returns a session in a keyspace that is ready for use. The driver needs
// the datacentre and the keyspace up front, so another session goes first.
func (d dialer) dial(ctx context.Context) (*link, error) {
	census := &census{HostSelectionPolicy: gocql.RoundRobinHostPolicy()}
	scout, err := d.session(ctx, "", census)
	if err != nil {
		return nil, err
	}
	defer discard(scout)
	datacenter, nodes, err := census.choose(d.settings.Cassandra.Datacenter)
	if err != nil {
		return nil, err
	}
	keyspace := Keyspace(d.settings.Namespace)
	if err := ensureKeyspace(ctx, scout, keyspace, datacenter, nodes, d.settings.Replicas); err != nil {
		return nil, explainDenial(err)
	}
	// Unshuffled, so that all the keys that were grouped for a replica go to that replica.
	policy := gocql.TokenAwareHostPolicy(gocql.DCAwareRoundRobinPolicy(datacenter))
	session, err := d.session(ctx, keyspace, policy)
	if err != nil {
		return nil, err
	}
	if err := ensureTables(ctx, session, d.settings.Namespace); err != nil {
		discard(session)
		return nil, explainDenial(err)
	}
	return &link{session: session, policy: policy}, nil
}

func (d dialer) session(ctx context.Context, keyspace string, policy gocql.HostSelectionPolicy) (*gocql.Session, error) {
	settings := d.settings.Cassandra
	cluster := gocql.NewCluster(settings.Hosts...)
	cluster.Keyspace = keyspace
	cluster.ProtoVersion = 4
	cluster.Consistency = gocql.LocalQuorum
	cluster.SerialConsistency = gocql.Serial
	cluster.PoolConfig.HostSelectionPolicy = policy
	cluster.ConnectTimeout, cluster.Timeout = connectTimeout, requestTimeout
	cluster.MaxWaitSchemaAgreement = requestTimeout
	cluster.SocketKeepalive = 15 * time.Second
	cluster.ReconnectInterval = 2 * time.Second
	cluster.ReconnectionPolicy = &gocql.ConstantReconnectionPolicy{MaxRetries: 1}
	cluster.QueryObserver, cluster.BatchObserver = d.meter, d.meter
	// The driver repeats itself for every connection, and callers report what fails.
	cluster.Logger = slog.NewLogLogger(d.log.Handler(), slog.LevelDebug)
	if settings.User != "" {
		cluster.Authenticator = gocql.PasswordAuthenticator{Username: settings.User, Password: string(settings.Password)}
	}
	if d.tls != nil {
		cluster.SslOpts = &gocql.SslOptions{Config: d.tls, EnableHostVerification: true}
	}
	failures := &failures{byNode: map[string]error{}}
	cluster.ConnectObserver = failures
	session, err := cluster.CreateSession()
	if err == nil {
		return session, nil
	}
	for node, failure := range failures.all() {
		if err := d.explain(ctx, node, failure); err != nil {
			return nil, err
		}
	}
	return nil, err
}

// failures keeps each node's last error, since the driver returns only the text of one.
type failures struct {
	mu     sync.Mutex
	byNode map[string]error
}

func (f *failures) ObserveConnect(attempt gocql.ObservedConnect) {
	if attempt.Err != nil {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.byNode[attempt.Host.ConnectAddressAndPort()] = attempt.Err
	}
}

func (f *failures) all() map[string]error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return maps.Clone(f.byNode)
}

// explain returns a refusal if a node's failure is due to the settings.
func (d dialer) explain(ctx context.Context, node string, failure error) error {
	text := failure.Error()
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](failure)
	_, plain := errors.AsType[tls.RecordHeaderError](failure)
	network, _ := errors.AsType[*net.OpError](failure)
	switch {
	case network != nil && network.Op == "dial":
		return nil
	// The same code also stands for too few nodes to look the password up.
	case hasCode(failure, gocql.ErrCodeCredentials) && !strings.Contains(text, "Unable to perform authentication"),
		strings.Contains(text, "authentication required"):
		return refuse("%s refused --cassandra-user and --cassandra-password: %w", node, failure)
	case untrusted:
		return refuse("%s has a certificate that --cassandra-tls-ca does not vouch for: %w", node, failure)
	case plain:
		return refuse("%s does not speak TLS: leave out the --cassandra-tls flags", node)
	case strings.Contains(text, "remote error: tls:"):
		return refuse("%s refused the TLS handshake: check --cassandra-tls-cert and --cassandra-tls-key: %w", node, failure)
	case d.tls == nil && speaksTLS(ctx, node):
		return refuse("%s needs TLS: set --cassandra-tls or --cassandra-tls-ca", node)
	}
	return nil
}

// speaksTLS tells a node that hangs up on plain text from a proxy with no node behind it.
func speaksTLS(ctx context.Context, node string) bool {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	connection, err := new(tls.Dialer).DialContext(ctx, "tcp", node)
	if err == nil {
		_ = connection.Close() // nothing was sent
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return err == nil || untrusted
}

func hasCode(err error, code int) bool {
	failure, ok := errors.AsType[gocql.RequestError](err)
	return ok && failure.Code() == code
}

func explainDenial(err error) error {
	if hasCode(err, gocql.ErrCodeUnauthorized) && !strings.Contains(err.Error(), "Unable to perform authorization") {
		return refuse("--cassandra-user lacks a permission: %w", err)
	}
	return err
}

// census is a policy that notes the datacentre of each node that the driver finds.
type census struct {
	gocql.HostSelectionPolicy
	datacenters sync.Map // of host id to name
}

func (c *census) AddHost(host *gocql.HostInfo) {
	c.datacenters.Store(host.HostID(), host.DataCenter())
	c.HostSelectionPolicy.AddHost(host)
}

func (c *census) choose(wanted string) (datacenter string, nodes int, err error) {
	sizes := map[string]int{}
	for _, name := range c.datacenters.Range {
		sizes[name.(string)]++
	}
	names := slices.Sorted(maps.Keys(sizes))
	switch {
	case wanted == "" && len(names) == 1:
		wanted = names[0]
	case wanted == "":
		return "", 0, refuse("the cluster has the datacentres %s: choose one with --cassandra-datacenter", strings.Join(names, ", "))
	case sizes[wanted] == 0:
		return "", 0, refuse("--cassandra-datacenter is %q, but the cluster has only %s", wanted, strings.Join(names, ", "))
	}
	return wanted, sizes[wanted], nil
}
