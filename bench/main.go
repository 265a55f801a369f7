// Command bench measures viewtally beside its references, and checks every count. See docs/bench.md.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/pflag"

	"viewtally/bench/report"
)

var errUsage = errors.New("try --help")

func main() {
	// Every way out must stop the servers, a closed pipe included.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	if err := run(ctx, os.Args[1:], os.Stdout, newProgress(os.Stderr)); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		if errors.Is(err, errUsage) {
			os.Exit(2)
		}
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, out io.Writer, progress *progress) error {
	s, groups, err := parse(args, out)
	if errors.Is(err, pflag.ErrHelp) {
		return nil
	} else if err != nil {
		return fmt.Errorf("%w (%w)", err, errUsage)
	}
	scratch, err := os.MkdirTemp(s.Scratch, "viewtally-bench-")
	if err == nil {
		defer os.RemoveAll(scratch)
		scratch, err = filepath.Abs(scratch)
	}
	if err != nil {
		return fmt.Errorf("--scratch: %w", err)
	}
	r := &runner{scratch: scratch, binaries: s.binaries, progress: progress}
	machine, err := describeMachine(scratch)
	if err != nil {
		return err
	}
	results := &report.Report{Format: report.Format, Command: strings.Join(append([]string{"go run ./bench"}, args...), " "), Machine: machine}
	if err := save(results, s); err != nil { // a bad path should not cost a whole run
		return err
	}
	fmt.Fprintln(out, machine)
	var measured, failed int
	for _, g := range groups {
		result, err := r.runGroup(ctx, g)
		progress.clear()
		if err != nil {
			return err
		}
		fmt.Fprint(out, result.Table())
		results.Groups = append(results.Groups, result)
		if err := save(results, s); err != nil {
			return err
		}
		for _, c := range result.Cases {
			measured += len(c.Rounds)
			if c.Failed != "" {
				failed++
			}
		}
	}
	fmt.Fprintf(out, "\n%s\n", report.Legend)
	switch {
	case failed > 0:
		return fmt.Errorf("%d of the cases failed", failed)
	case measured == 0:
		return errors.New("nothing could be measured")
	}
	return nil
}

func parse(args []string, out io.Writer) (s settings, groups []group, err error) {
	flags, loadFlags := pflag.NewFlagSet("bench", pflag.ContinueOnError), pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SortFlags, loadFlags.SortFlags = false, false
	s.defineLoad(loadFlags)
	flags.AddFlagSet(loadFlags)
	s.defineRest(flags)
	flags.Usage = func() { printUsage(out, flags) }
	if err := flags.Parse(args); err != nil {
		return s, nil, err
	}
	names := flags.Args()
	if dash := flags.ArgsLenAtDash(); dash >= 0 {
		names, s.ServeFlags = names[:dash], names[dash:]
	}
	if err := s.check(); err != nil {
		return s, nil, err
	}
	if len(names) > 0 && (len(s.against) > 0 || s.inOrder() || !s.target.IsViewtally()) {
		return s, nil, errors.New("a suite chooses its own references, and takes no mix or replay")
	}
	if len(names) == 0 {
		custom := !s.target.IsViewtally()
		loadFlags.VisitAll(func(flag *pflag.Flag) { custom = custom || flag.Changed })
		if custom {
			groups = []group{customGroup(s)}
		} else {
			names = defaultSuites
		}
	}
	for _, name := range names {
		index := slices.IndexFunc(suites, func(known suite) bool { return known.name == name })
		if index < 0 {
			return s, nil, fmt.Errorf("unknown suite %q", name)
		}
		groups = append(groups, suites[index].plan(s)...)
	}
	for _, g := range groups {
		for _, c := range g.cases {
			c.fill()
			if err := c.checkTarget(); err != nil {
				return s, nil, err
			}
		}
	}
	return s, groups, nil
}

func printUsage(out io.Writer, flags *pflag.FlagSet) {
	fmt.Fprint(out, "Measures viewtally, and checks every count.\n\nUsage: go run ./bench [flags] [SUITE...] [-- flags for viewtally serve]\n\n")
	for _, known := range suites {
		fmt.Fprintf(out, "  %-12s %s\n", known.name, known.summary)
	}
	fmt.Fprintf(out, "\nWith no suite it runs the load that the flags down to --against describe, or else: %s.\n\n%s",
		strings.Join(defaultSuites, ", "), flags.FlagUsagesWrapped(120))
}

func build(ctx context.Context, into string) error {
	if output, err := exec.CommandContext(ctx, "go", "build", "-o", into, "viewtally/cmd/viewtally").CombinedOutput(); err != nil {
		return fmt.Errorf("build viewtally (run this in a checkout, or give --binary): %w\n%s", err, output)
	}
	return nil
}

func describeMachine(scratch string) (string, error) {
	model := ""
	cpus, _ := os.ReadFile("/proc/cpuinfo") // only Linux has it
	if found := regexp.MustCompile(`model name\s*: (.+)`).FindSubmatch(cpus); found != nil {
		model = " of " + string(found[1])
	}
	latency, err := timeSyncs(context.Background(), scratch, 200*time.Millisecond)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("%d cores%s, %s/%s, %s, fsync %s ms", runtime.NumCPU(), model, runtime.GOOS, runtime.GOARCH, runtime.Version(),
		report.Number(milliseconds(latency, 50))), nil
}

func save(results *report.Report, s settings) error {
	text, err := json.MarshalIndent(results, "", "  ")
	if err == nil && s.jsonPath != "" {
		err = os.WriteFile(s.jsonPath, append(text, '\n'), 0o644)
	}
	if err == nil && s.chartPath != "" {
		err = os.WriteFile(s.chartPath, []byte(results.Chart()), 0o644)
	}
	return err
}
