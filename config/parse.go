package config

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"
)

// NewFlagSet returns the flags of a command, to which the command adds its own.
func NewFlagSet(command string) *pflag.FlagSet {
	flags := pflag.NewFlagSet("viewtally "+command, pflag.ContinueOnError)
	flags.SortFlags = false
	flags.Usage = func() {} // the caller prints help, on pflag.ErrHelp
	flags.String("config", "", "YAML `file` whose keys are these flags' names")
	return flags
}

// given is one value for one flag, and how the user would name its origin.
type given struct{ flag, value, origin string }

// Parse fills flags from args, VIEWTALLY_* variables and the --config file, in
// that order of precedence. environ is as os.LookupEnv. The file may also hold
// serve's keys, so that one file can serve every command.
func Parse(flags *pflag.FlagSet, args []string, environ func(string) (string, bool)) error {
	var fromArgs, fromEnv []given
	err := flags.ParseAll(args, func(flag *pflag.Flag, value string) error {
		fromArgs = append(fromArgs, given{flag.Name, value, "--" + flag.Name})
		return nil
	})
	if err != nil {
		return err
	}
	flags.VisitAll(func(flag *pflag.Flag) {
		name := "VIEWTALLY_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		if value, ok := environ(name); ok && value != "" {
			fromEnv = append(fromEnv, given{flag.Name, value, name})
		}
	})
	decided := map[string]bool{}
	if err := errors.Join(apply(flags, fromArgs, decided), apply(flags, fromEnv, decided)); err != nil {
		return err
	}
	path := flags.Lookup("config").Value.String()
	if path == "" {
		return nil
	}
	fromFile, err := readFile(path, flags)
	if err != nil {
		return err
	}
	return apply(flags, fromFile, decided)
}

// apply sets what no stronger layer has decided. A secret and its -file twin are one setting.
func apply(flags *pflag.FlagSet, layer []given, decided map[string]bool) error {
	chosen := map[string]given{}
	for _, g := range layer {
		flag := flags.Lookup(g.flag)
		setting := g.flag
		if _, ok := flag.Value.(secretFile); ok {
			setting = strings.TrimSuffix(setting, "-file")
		}
		if decided[setting] {
			continue
		}
		if other, ok := chosen[setting]; ok && other.flag != g.flag {
			return fmt.Errorf("%s and %s are both set: keep one", other.origin, g.origin)
		}
		chosen[setting] = g
		if err := flag.Value.Set(g.value); err != nil {
			return fmt.Errorf("%s: bad value %q: %w", g.origin, g.value, err)
		}
		flag.Changed = true
	}
	for setting := range chosen {
		decided[setting] = true
	}
	return nil
}

func readFile(path string, flags *pflag.FlagSet) ([]given, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("--config: %w", err)
	}
	var keys map[string]yaml.Node
	if err := yaml.Unmarshal(text, &keys); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	serveFlags := NewFlagSet("serve")
	new(Serve).Define(serveFlags)
	var layer []given
	for key, node := range keys {
		origin := fmt.Sprintf("%s line %d, key %s", path, node.Line, key)
		if flags.Lookup(key) == nil || key == "config" {
			if serveFlags.Lookup(key) != nil && key != "config" {
				continue
			}
			return nil, fmt.Errorf("%s line %d: unknown key %q: keys are the names in `%s --help`", path, node.Line, key, flags.Name())
		}
		if node.Tag == "!!null" {
			continue
		}
		values, err := valuesOf(&node, flags.Lookup(key))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", origin, err)
		}
		for _, value := range values {
			layer = append(layer, given{key, value, origin})
		}
	}
	return layer, nil
}

// valuesOf returns what a key of the file sets its flag to, in turn.
func valuesOf(node *yaml.Node, flag *pflag.Flag) ([]string, error) {
	items := []*yaml.Node{node}
	if node.Kind == yaml.SequenceNode {
		items = node.Content
	}
	values := make([]string, len(items))
	for i, item := range items {
		if item.Decode(&values[i]) != nil {
			return nil, errors.New("must be a value or a list of values")
		}
	}
	_, isSlice := flag.Value.(pflag.SliceValue)
	switch isList := isSlice || flag.Value.Type() == listType; {
	case flag.Name == "nats-url": // one secret, which holds a list
		return []string{strings.Join(values, ",")}, nil
	case !isList && len(values) != 1:
		return nil, errors.New("takes one value, not a list")
	case len(values) == 0:
		return []string{""}, nil
	}
	return values, nil
}
