// Command viewtally counts video views.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/spf13/pflag"

	"viewtally/config"
)

// command is one of viewtally's commands. Each registers itself in its own file.
type command struct {
	summary string
	// operands shows what follows the flags, such as "views|videos|totals FILE". Empty means none is allowed.
	operands string
	// define adds the command's flags, and returns what runs once they are parsed.
	define func(flags *pflag.FlagSet) func(ctx context.Context, operands []string) error
}

var commands = map[string]command{}

// exitError ends the program with a code other than 1, or with no message if err is nil.
type exitError struct {
	code int
	err  error
}

func (e exitError) Error() string { return fmt.Sprint(e.err) }

// usageError is a mistake in the command line or the settings.
func usageError(err error) error { return exitError{2, err} }

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the program at once
	err := run(ctx, os.Args[1:])
	if err == nil {
		return
	}
	exit := exitError{1, err}
	errors.As(err, &exit)
	if exit.err != nil {
		fmt.Fprintln(os.Stderr, "viewtally:", exit.err)
	}
	os.Exit(exit.code)
}

func run(ctx context.Context, args []string) error {
	if len(args) == 0 {
		printCommands(os.Stderr)
		return usageError(nil)
	}
	name, args := args[0], args[1:]
	switch name {
	case "--version":
		name = "version"
	case "help", "--help", "-h":
		if len(args) == 0 {
			printCommands(os.Stdout)
			return nil
		}
		name, args = args[0], []string{"--help"}
	}
	chosen, ok := commands[name]
	if !ok {
		return usageError(fmt.Errorf("unknown command %q: try `viewtally help`", name))
	}
	flags := config.NewFlagSet(name)
	start := chosen.define(flags)
	err := config.Parse(flags, args, os.LookupEnv)
	switch {
	case errors.Is(err, pflag.ErrHelp):
		fmt.Printf("%s\n\nUsage: viewtally %s [flags] %s\n\n%s\n", chosen.summary, name, chosen.operands, flags.FlagUsagesWrapped(120))
		fmt.Println("Each flag is also a variable: --data-dir is VIEWTALLY_DATA_DIR. A flag beats a variable, which beats the file.")
		return nil
	case err != nil:
		return usageError(err)
	case chosen.operands == "" && flags.NArg() > 0:
		return usageError(fmt.Errorf("unexpected %q: try `viewtally %s --help`", flags.Arg(0), name))
	}
	return start(ctx, flags.Args())
}

func printCommands(to io.Writer) {
	text := "viewtally counts video views.\n\nUsage: viewtally COMMAND [flags]\n\n"
	for _, name := range slices.Sorted(maps.Keys(commands)) {
		text += fmt.Sprintf("  %-12s %s\n", name, commands[name].summary)
	}
	_, _ = fmt.Fprintln(to, text+"\nTry `viewtally demo`, or `viewtally COMMAND --help`.")
}
