package report

import (
	"fmt"
	"html"
	"strings"
)

const (
	chartWidth = 820
	plotLeft   = 250
	plotWidth  = 470
	rowHeight  = 24
	ownColour  = "#1f6feb"
	refColour  = "#9aa4af"
	// A shorter timeline shows only the start-up.
	fewestSamples = 20
)

type chart struct {
	strings.Builder
	y int
}

// Chart returns an SVG with a bar for each case's rate, and the timelines of long rounds.
func (r *Report) Chart() string {
	c := &chart{}
	for _, group := range r.Groups {
		c.y += 34
		c.text(16, `font-weight="bold"`, group.Title+" (per second)")
		var fastest float64
		for _, measured := range group.Cases {
			for _, round := range measured.Rounds {
				fastest = max(fastest, round.Figures[Rate])
			}
		}
		for _, measured := range group.Cases {
			if len(measured.Rounds) == 0 {
				continue
			}
			c.bar(measured, plotWidth/fastest)
			if timeline := measured.Rounds[0].Timeline; len(timeline) >= fewestSamples && !measured.Reference {
				c.line(timeline, "memory, MB", func(s Sample) float64 { return s.ResidentMB })
				c.line(timeline, "lag, s", func(s Sample) float64 { return s.LagSeconds })
				c.line(timeline, "log, MB", func(s Sample) float64 { return s.LogMB })
			}
		}
	}
	for _, footnote := range []string{"Medians, with a line from the slowest round to the fastest.", r.Machine} {
		c.y += rowHeight
		c.text(16, `font-size="11" fill="#57606a"`, footnote)
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" font-family="sans-serif" font-size="13">
<rect width="100%%" height="100%%" fill="white"/>
%[3]s</svg>
`, chartWidth, c.y+16, c.String())
}

func (c *chart) text(x float64, attributes, text string) {
	fmt.Fprintf(c, "<text x=\"%.0f\" y=\"%d\" %s>%s</text>\n", x, c.y, attributes, html.EscapeString(text))
}

func (c *chart) label(text string) { c.text(plotLeft-8, `text-anchor="end"`, text) }

func (c *chart) bar(measured *Case, scale float64) {
	c.y += rowHeight
	rate, colour := measured.spread(Rate), ownColour
	if measured.Reference {
		colour = refColour
	}
	c.label(measured.Name)
	fmt.Fprintf(c, "<rect x=\"%d\" y=\"%d\" width=\"%.1f\" height=\"17\" fill=%q/>\n", plotLeft, c.y-13, rate.Median*scale, colour)
	fmt.Fprintf(c, "<path d=\"M%.1f %dh%.1f\" stroke=\"black\"/>\n", plotLeft+rate.Min*scale, c.y-5, (rate.Max-rate.Min)*scale)
	c.text(plotLeft+rate.Max*scale+6, "", Number(rate.Median))
}

func (c *chart) line(timeline []Sample, name string, value func(Sample) float64) {
	const height = 50
	c.y += height + 12
	var highest float64
	for _, sample := range timeline {
		highest = max(highest, value(sample))
	}
	seconds := timeline[len(timeline)-1].Seconds
	fmt.Fprintf(c, "<path d=\"M%d %dv%dh%d\" fill=\"none\" stroke=%q/>\n<polyline fill=\"none\" stroke=%q points=\"", plotLeft, c.y-height, height, plotWidth, refColour, ownColour)
	for _, sample := range timeline {
		fmt.Fprintf(c, "%.1f,%.1f ", plotLeft+plotWidth*sample.Seconds/seconds, float64(c.y)-height*value(sample)/max(highest, 1e-9))
	}
	c.WriteString("\"/>\n")
	c.label(fmt.Sprintf("%s, over %.0f s", name, seconds))
	c.text(plotLeft+plotWidth+6, "", "up to "+Number(highest))
}
