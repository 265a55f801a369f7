package httpapi

import (
	"strconv"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type meters struct {
	requests *prometheus.CounterVec
	latency  *prometheus.HistogramVec
}

func newMeters(registry prometheus.Registerer) meters {
	factory := promauto.With(registry)
	return meters{
		requests: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "viewtally_http_requests_total",
			Help: "Requests answered on the public listener.",
		}, []string{"method", "route", "code"}),
		latency: factory.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "viewtally_http_request_duration_seconds",
			Help:    "Time from a request's headers to its reply.",
			Buckets: []float64{.0005, .001, .0025, .005, .01, .025, .1, .25, 1, 3, 10},
		}, []string{"method", "route"}),
	}
}

// meter measures one route. It keeps its counters, because looking one up by
// label costs more than the rest of a cached read.
type meter struct {
	requests *prometheus.CounterVec
	byStatus [600]atomic.Pointer[prometheus.Counter]
	latency  prometheus.Observer
}

func (m meters) of(method, route string) *meter {
	labels := prometheus.Labels{"method": method, "route": route}
	return &meter{requests: m.requests.MustCurryWith(labels), latency: m.latency.With(labels)}
}

func (m *meter) observe(status int, took time.Duration) {
	counter := m.byStatus[status].Load()
	if counter == nil {
		counter = new(m.requests.WithLabelValues(strconv.Itoa(status)))
		m.byStatus[status].Store(counter)
	}
	(*counter).Inc()
	m.latency.Observe(took.Seconds())
}
