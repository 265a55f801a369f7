package pipeline

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"viewtally/internal/judge"
)

type metrics struct {
	lookBack                     *prometheus.GaugeVec
	misses, hits, falsePositives prometheus.Counter
}

func newMetrics(registry prometheus.Registerer) metrics {
	factory := promauto.With(registry)
	checks := factory.NewCounterVec(prometheus.CounterOpts{
		Name: "viewtally_bloom_checks_total",
		Help: "Viewers checked against the sealed epoch's Bloom filter. A miss skips the exact table.",
	}, []string{"result"})
	return metrics{
		lookBack: factory.NewGaugeVec(prometheus.GaugeOpts{
			Name: "viewtally_lookback_seconds",
			Help: "How far back the judge remembers. It is below 120 when a very high rate or a full log has shortened it.",
		}, []string{"partition"}),
		misses:         checks.WithLabelValues("miss"),
		hits:           checks.WithLabelValues("hit"),
		falsePositives: checks.WithLabelValues("false_positive"),
	}
}

func (m metrics) takeFilterStats(stats *judge.FilterStats) {
	m.misses.Add(float64(stats.Misses))
	m.hits.Add(float64(stats.Hits))
	m.falsePositives.Add(float64(stats.FalsePositives))
	*stats = judge.FilterStats{}
}
