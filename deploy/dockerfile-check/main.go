// Command dockerfile-check reads a Dockerfile on standard input with BuildKit's
// own parser, and fails on an error or a lint warning. It needs no container engine.
package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"github.com/moby/buildkit/frontend/dockerfile/linter"
	"github.com/moby/buildkit/frontend/dockerfile/parser"
)

func main() {
	if err := check(); err != nil {
		fmt.Fprintln(os.Stderr, "Dockerfile:", err)
		os.Exit(1)
	}
}

func check() error {
	parsed, err := parser.Parse(os.Stdin)
	if err != nil {
		return err
	}
	var faults []error
	for _, warning := range parsed.Warnings {
		faults = append(faults, errors.New(warning.Short))
	}
	_, _, err = instructions.Parse(parsed.AST, linter.New(&linter.Config{
		Warn: func(rule, _, _, message string, _ []parser.Range) {
			faults = append(faults, fmt.Errorf("%s: %s", rule, message))
		},
	}))
	return errors.Join(append(faults, err)...)
}
