package eventlog

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
)

// Namespaces lists, in order, the namespaces in which the broker has a log.
func (b *Broker) Namespaces(ctx context.Context) ([]string, error) {
	conn, err := b.Dial()
	if err != nil {
		return nil, fmt.Errorf("connect to the embedded broker: %w", err)
	}
	defer conn.Close()
	js, err := jetstream.New(conn)
	if err != nil {
		return nil, err
	}
	var namespaces []string
	streams := js.StreamNames(ctx)
	for name := range streams.Name() {
		if namespace, ok := strings.CutSuffix(name, "_meta"); ok {
			namespaces = append(namespaces, namespace)
		}
	}
	if err := streams.Err(); err != nil {
		return nil, fmt.Errorf("list the embedded broker's streams: %w", err)
	}
	slices.Sort(namespaces)
	return namespaces, nil
}
