// Command rulecheck runs Prometheus's own parser and query engine for the tests in test/monitoring.
//
//	rulecheck test FILE    run the alert tests in FILE, which is in promtool's format
//	rulecheck parse QUERY  print the series and labels that QUERY uses, as JSON
//
// promtool itself links the SDK of every cloud, and takes many minutes to compile.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/prometheus/prometheus/promql/parser"
)

var promQL = parser.NewParser(parser.Options{})

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(args []string) error {
	switch {
	case len(args) == 2 && args[0] == "test":
		return runTests(context.Background(), args[1])
	case len(args) == 2 && args[0] == "parse":
		return printUses(os.Stdout, args[1])
	}
	return errors.New("usage: rulecheck test FILE | rulecheck parse QUERY")
}
