package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
	"golang.org/x/sync/errgroup"

	"viewtally/bench/report"
	"viewtally/bench/target"
	"viewtally/bench/workload"
)

// trial is one round of one case.
type trial struct {
	benchCase
	report.Round
	label    string
	seed     uint64
	server   *target.Target
	progress *progress
	// library has the videos that the group's load step put in the server.
	library workload.Names
}

func (t *trial) run(ctx context.Context, load step, loaded map[string]*trial) (err error) {
	if t.peak != nil {
		if len(t.peak.result.Rounds) == 0 {
			return fmt.Errorf("the rate of %q is %w", t.peak.name, target.ErrMissing)
		}
		t.rate = t.shareOfPeak * t.peak.result.Rounds[len(t.peak.result.Rounds)-1].Figures[report.Rate]
		t.Figures["offered_per_second"] = t.rate
	}
	if t.server, err = t.start(ctx, load, loaded); err != nil {
		return err
	}
	if t.measure == nil {
		t.measure = sendViews
	}
	err = errors.Join(t.measure(ctx, t), t.server.Crashes())
	if loaded[t.Binary] == nil {
		err = errors.Join(err, t.server.Close())
	}
	return err
}

func (t *trial) start(ctx context.Context, load step, loaded map[string]*trial) (_ *target.Target, err error) {
	if loader := loaded[t.Binary]; loader != nil {
		t.library = loader.library
		return loader.server, nil
	}
	if t.server, err = target.Start(ctx, t.target, t.Options); err != nil || load == nil || !t.target.IsViewtally() {
		return t.server, err
	}
	if err := load(ctx, t); err != nil {
		return nil, errors.Join(err, t.server.Crashes(), t.server.Close())
	}
	loaded[t.Binary] = t
	return t.server, nil
}

// timed runs work, waits until all that it sent is counted and archived, and works out the rates and costs.
func (t *trial) timed(ctx context.Context, ledger *workload.Ledger, work func(context.Context) error) error {
	watching, stopWatching := context.WithCancel(ctx)
	defer stopWatching()
	var watchers errgroup.Group
	before, ownBefore, start := t.server.Usage(), ownCPU(), time.Now()
	watchers.Go(func() error { t.Timeline = t.sample(watching, ledger, start); return nil })
	for name, admin := range t.server.AdminURLs {
		watchers.Go(func() error { return t.saveProfile(ctx, name, admin) })
	}

	err := work(ctx)
	replied := time.Now()
	if err == nil {
		err = t.server.Drain(ctx)
	}
	end, after, own := time.Now(), t.server.Usage(), ownCPU()-ownBefore
	stopWatching()
	if err := errors.Join(err, watchers.Wait()); err != nil {
		return err
	}

	events := float64(ledger.Accepted.Load())
	if events == 0 {
		return errors.New("no request was accepted")
	}
	perEvent := func(cpu time.Duration) float64 { return float64(cpu.Microseconds()) / events }
	t.Figures[report.Accepted], t.Figures[report.Rate] = events, events/end.Sub(start).Seconds()
	t.Figures[report.GeneratorCPU] = perEvent(own)
	if t.target.IsViewtally() {
		t.Figures[report.Drain] = end.Sub(replied).Seconds()
	}
	for name, usage := range after {
		if usage.CPU == 0 {
			continue // this system does not tell
		}
		cpu := perEvent(usage.CPU - before[name].CPU)
		t.Figures[report.ServerCPU] += cpu
		if len(after) > 1 {
			t.Figures["cpu_us_"+name] = cpu
		}
		if usage.PeakBytes > 0 {
			t.Figures[report.PeakMemory] += megabytes(usage.PeakBytes)
		}
	}
	return nil
}

// check fails unless every video's count is what the replies promised.
func (t *trial) check(ctx context.Context, ledger *workload.Ledger) error {
	if t.server.Counts == nil {
		return nil
	}
	t.progress.detail("checking the counts")
	counted, err := ledger.Check(ctx, t.server.Counts)
	t.Figures[report.Counted] = float64(counted)
	return err
}

// noteStorage adds what the events cost to store, if they are all that the server holds.
func (t *trial) noteStorage(ctx context.Context) error {
	if t.library != 0 {
		return nil
	}
	size, err := t.server.ArchiveBytes()
	if err != nil {
		return err
	}
	t.noteIfAny("archive_bytes_per_event", float64(size)/t.Figures[report.Accepted])
	statements, err := t.server.Statements(ctx)
	t.noteIfAny("statements_per_1000_events", 1000*statements/t.Figures[report.Accepted])
	return err
}

func (t *trial) noteIfAny(figure string, value float64) {
	if value > 0 {
		t.Figures[figure] = value
	}
}

func (t *trial) noteLatency(latency *hdrhistogram.Histogram) {
	t.Figures[report.P50] = milliseconds(latency, 50)
	t.Figures[report.P99] = milliseconds(latency, 99)
	t.Figures[report.P999] = milliseconds(latency, 99.9)
}

func milliseconds(latency *hdrhistogram.Histogram, percentile float64) float64 {
	return float64(latency.ValueAtPercentile(percentile)) / 1e6
}

func megabytes(bytes uint64) float64 { return float64(bytes) / 1e6 }

// ownCPU returns the CPU time of this program.
func ownCPU() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // fails only on a bad argument
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

var notInFileName = regexp.MustCompile(`[^a-z0-9]+`)

func (t *trial) saveProfile(ctx context.Context, process, adminURL string) error {
	if t.profileDir == "" {
		return nil
	}
	profile, err := target.Fetch(ctx, fmt.Sprintf("%s/debug/pprof/profile?seconds=%d", adminURL, max(1, t.duration/time.Second)))
	if err != nil {
		return fmt.Errorf("take a profile: %w", err)
	}
	name := t.label
	if len(t.server.AdminURLs) > 1 {
		name += " " + process
	}
	name = notInFileName.ReplaceAllString(strings.ToLower(name), "-") + ".prof"
	return errors.Join(os.MkdirAll(t.profileDir, 0o755), os.WriteFile(filepath.Join(t.profileDir, name), profile.Bytes(), 0o644))
}
