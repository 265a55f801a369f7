package importer

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
)

// Summary says what an import did.
type Summary struct {
	What   string
	DryRun bool
	// Good and Bad count the file's rows.
	Good, Bad int64
	// Of the good rows: those that this run sent, that an earlier run had, and that only repeat another row of a catalogue or totals.
	Loaded, Earlier, Repeated int64
	// Span describes the rows' times.
	Span        string
	BadRowsPath string
}

func (s Summary) String() string {
	noun := map[string]string{"views": "event", "videos": "video", "totals": "baseline"}[s.What]
	var text strings.Builder
	if s.DryRun {
		fmt.Fprintf(&text, "Dry run: the file holds %s. Nothing was loaded.", plural(s.Good-s.Repeated, noun))
	} else {
		fmt.Fprintf(&text, "Imported %s.", plural(s.Loaded, noun))
	}
	line := func(shown bool, format string, args ...any) {
		if shown {
			fmt.Fprintf(&text, "\n"+format, args...)
		}
	}
	line(s.Span != "", "The file's times run from %s.", s.Span)
	line(s.Earlier > 0, "Left out %s already imported.", plural(s.Earlier, "row"))
	line(s.Earlier > 0 && s.Loaded > 0, "Rows are told apart by time, video and viewer. Give each separate system's files a --source of their own.")
	line(s.Repeated > 0, "Left out %s of an earlier row.", plural(s.Repeated, "repeat"))
	line(s.Bad > 0, "Skipped %s.", plural(s.Bad, "bad row"))
	line(s.BadRowsPath != "", "The bad rows are saved in %s: mend them there, and import that file.", s.BadRowsPath)
	return text.String()
}

func plural(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(n) + " " + noun
}
