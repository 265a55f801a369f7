package main

import (
	"context"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/pflag"
)

func init() {
	commands["version"] = command{
		summary: "Print the version",
		define: func(*pflag.FlagSet) func(context.Context, []string) error {
			return func(context.Context, []string) error {
				fmt.Println("viewtally", version(), runtime.Version(), runtime.GOOS+"/"+runtime.GOARCH)
				return nil
			}
		},
	}
}

// version is what the Go toolchain stamped from the checkout's tag or commit.
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return info.Main.Version
	}
	return "(unknown)"
}
