// Package report holds a benchmark's results, and shows them as a table, JSON or a chart.
package report

import "slices"

// Report is one run of the benchmark.
type Report struct {
	Format  int      `json:"format"`
	Command string   `json:"command"`
	Machine string   `json:"machine"`
	Groups  []*Group `json:"groups"`
}

// Format is the version of the JSON.
const Format = 1

// Group is cases that took turns, round after round, and so can be compared.
type Group struct {
	Title string  `json:"title"`
	Cases []*Case `json:"cases"`
}

// Case is one target under one load.
type Case struct {
	Name      string `json:"name"`
	Reference bool   `json:"reference"`
	// Skipped says what the machine lacks. Failed says what went wrong.
	Skipped string  `json:"skipped,omitempty"`
	Failed  string  `json:"failed,omitempty"`
	Median  Figures `json:"median,omitempty"`
	// Ratios is this case's rate over those of others, by their names.
	Ratios map[string]Spread `json:"ratios,omitempty"`
	Rounds []Round           `json:"rounds,omitempty"`
}

// Round is one measurement.
type Round struct {
	Figures  Figures  `json:"figures"`
	Timeline []Sample `json:"timeline,omitempty"`
}

// Figures are named numbers. What was not measured is absent.
type Figures map[string]float64

// The figures that the table has columns for.
const (
	Rate         = "per_second"
	Accepted     = "accepted"
	Counted      = "counted"
	P50          = "p50_ms"
	P99          = "p99_ms"
	P999         = "p99.9_ms"
	Drain        = "drain_s"
	ServerCPU    = "server_cpu_us"
	GeneratorCPU = "generator_cpu_us"
	PeakMemory   = "peak_mb"
)

// Sample is the state at one moment of a round.
type Sample struct {
	Seconds    float64 `json:"seconds"`
	Accepted   int64   `json:"accepted"`
	ResidentMB float64 `json:"resident_mb"`
	LagSeconds float64 `json:"lag_s"`
	LogMB      float64 `json:"log_mb"`
}

// Spread sums up one figure over the rounds.
type Spread struct {
	Median float64 `json:"median"`
	Min    float64 `json:"min"`
	Max    float64 `json:"max"`
}

func spreadOf(values []float64) Spread {
	slices.Sort(values)
	n := len(values)
	return Spread{(values[(n-1)/2] + values[n/2]) / 2, values[0], values[n-1]}
}

func (c *Case) spread(figure string) Spread {
	values := make([]float64, len(c.Rounds))
	for i, round := range c.Rounds {
		values[i] = round.Figures[figure] // a count that is absent from one round was 0
	}
	return spreadOf(values)
}

// Add adds a round.
func (c *Case) Add(round Round) {
	c.Rounds, c.Median = append(c.Rounds, round), Figures{}
	for _, round := range c.Rounds {
		for figure := range round.Figures {
			c.Median[figure] = c.spread(figure).Median
		}
	}
}

// Fail withdraws the case's figures: speed means nothing beside a wrong count.
func (c *Case) Fail(err error) { c.Failed, c.Rounds, c.Median = err.Error(), nil, nil }

// Compare divides rates round by round, so that a slow spell of the machine touches both sides.
func (c *Case) Compare(other *Case) {
	var ratios []float64
	for i := range min(len(c.Rounds), len(other.Rounds)) {
		ratios = append(ratios, c.Rounds[i].Figures[Rate]/other.Rounds[i].Figures[Rate])
	}
	if len(ratios) == 0 {
		return
	}
	if c.Ratios == nil {
		c.Ratios = map[string]Spread{}
	}
	c.Ratios[other.Name] = spreadOf(ratios)
}
