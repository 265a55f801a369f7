package report

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
)

var columns = []struct{ figure, heading string }{
	{Rate, "per second"}, {Accepted, "accepted"}, {Counted, "counted"}, {P50, "p50 ms"}, {P99, "p99 ms"}, {P999, "p99.9 ms"},
	{Drain, "drain s"}, {ServerCPU, "server µs"}, {GeneratorCPU, "load µs"}, {PeakMemory, "peak MB"},
}

// Legend explains the table.
const Legend = `Figures are medians of the rounds, with the least and the most in brackets. The clock runs until all is counted
and archived: "drain" is the part after the last reply. The µs are CPU time per event, of the server and of this program.`

// Number writes a figure with about three significant digits, or whole.
func Number(value float64) string {
	switch {
	case value >= 100 || value == math.Trunc(value):
		return humanize.Comma(int64(math.Round(value)))
	case value >= 10:
		return strconv.FormatFloat(value, 'f', 1, 64)
	case value >= 0.1:
		return strconv.FormatFloat(value, 'f', 2, 64)
	}
	return strconv.FormatFloat(value, 'f', 3, 64)
}

// Table returns the group's figures as text.
func (g *Group) Table() string {
	var text, notes strings.Builder
	var width int
	for _, c := range g.Cases {
		width = max(width, len(c.Name))
	}
	fmt.Fprintf(&text, "\n%s\n", g.Title)
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprint(table, "\t")
	for _, column := range columns {
		fmt.Fprint(table, column.heading, "\t")
	}
	fmt.Fprintln(table)
	for _, c := range g.Cases {
		rest := maps.Clone(c.Median)
		fmt.Fprintf(table, "%-*s\t", width, c.Name)
		for _, column := range columns {
			cell := "-"
			if value, measured := rest[column.figure]; measured {
				cell = Number(value)
			}
			delete(rest, column.figure)
			fmt.Fprint(table, cell, "\t")
		}
		if len(c.Rounds) > 1 {
			fmt.Fprint(table, " ", c.spread(Rate).brackets())
		}
		fmt.Fprintln(table)
		for _, note := range c.notes(rest) {
			fmt.Fprintf(&notes, "  %s: %s\n", c.Name, note)
		}
	}
	_ = table.Flush() // into memory
	return text.String() + notes.String()
}

func (s Spread) brackets() string { return fmt.Sprintf("(%s to %s)", Number(s.Min), Number(s.Max)) }

func (c *Case) notes(rest Figures) (notes []string) {
	if c.Skipped != "" {
		notes = append(notes, "not measured: "+c.Skipped)
	}
	if c.Failed != "" {
		notes = append(notes, "FAILED: "+c.Failed)
	}
	for _, other := range slices.Sorted(maps.Keys(c.Ratios)) {
		note := fmt.Sprintf("%.2fx %s", c.Ratios[other].Median, other)
		if len(c.Rounds) > 1 {
			note += " " + c.Ratios[other].brackets()
		}
		notes = append(notes, note)
	}
	var others []string
	for _, figure := range slices.Sorted(maps.Keys(rest)) {
		others = append(others, figure+" "+Number(rest[figure]))
	}
	for line := range slices.Chunk(others, 4) {
		notes = append(notes, strings.Join(line, ", "))
	}
	return notes
}
