package report

import (
	"encoding/xml"
	"slices"
	"strings"
	"testing"
)

func withRates(name string, rates ...float64) *Case {
	c := &Case{Name: name}
	for _, rate := range rates {
		c.Add(Round{Figures: Figures{Rate: rate}})
	}
	return c
}

func TestRatiosAreTakenWithinRounds(t *testing.T) {
	own, other := withRates("own", 1000, 3000, 4000), withRates("other", 500, 3000, 1000)
	own.Compare(other)
	own.Compare(&Case{Name: "absent", Skipped: "nginx is missing"})
	if want := (Spread{Median: 2, Min: 1, Max: 4}); own.Ratios["other"] != want || len(own.Ratios) != 1 {
		t.Errorf("got %v, want %v", own.Ratios, want)
	}
	table := (&Group{Cases: []*Case{own, other}}).Table()
	for _, want := range []string{"(1,000 to 4,000)", "own: 2.00x other (1 to 4)"} {
		if !strings.Contains(table, want) {
			t.Errorf("no %q in\n%s", want, table)
		}
	}
}

func TestChartHasBarsToScaleAndKeepsNamesAsText(t *testing.T) {
	long := withRates("<a&b>", 100)
	for second := range fewestSamples {
		long.Rounds[0].Timeline = append(long.Rounds[0].Timeline, Sample{Seconds: float64(second + 1), ResidentMB: 5})
	}
	var svg struct {
		Texts []string `xml:"text"`
		Rects []struct {
			Width string `xml:"width,attr"`
		} `xml:"rect"`
		Lines []struct{} `xml:"polyline"`
	}
	chart := (&Report{Groups: []*Group{{Cases: []*Case{long, withRates("half", 50), {Name: "skipped"}}}}}).Chart()
	if err := xml.Unmarshal([]byte(chart), &svg); err != nil {
		t.Fatal(err)
	}
	if !slices.Contains(svg.Texts, "<a&b>") || len(svg.Lines) != 3 || len(svg.Rects) != 3 || svg.Rects[1].Width != "470.0" || svg.Rects[2].Width != "235.0" {
		t.Errorf("got\n%s", chart)
	}
}
