package main

import (
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/term"
)

// progress says what is going on: on one line of a terminal, or now and then in a log.
type progress struct {
	to       io.Writer
	terminal bool
	step     string
	printed  time.Time
}

func newProgress(to *os.File) *progress {
	return &progress{to: to, terminal: term.IsTerminal(int(to.Fd()))}
}

func (p *progress) begin(step string) {
	p.step = step
	p.print(step)
}

func (p *progress) detail(format string, args ...any) {
	if p.terminal || time.Since(p.printed) > 10*time.Second {
		p.print(p.step + ": " + fmt.Sprintf(format, args...))
	}
}

func (p *progress) print(line string) {
	p.printed = time.Now()
	if p.terminal {
		fmt.Fprintf(p.to, "\r\x1b[K%.79s", line)
	} else {
		fmt.Fprintln(p.to, line)
	}
}

func (p *progress) clear() {
	if p.terminal {
		p.print("")
	}
}
