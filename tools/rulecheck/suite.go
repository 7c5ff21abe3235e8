package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/rulefmt"
	"go.yaml.in/yaml/v3"
)

// suite is the part of promtool's test format that is about alerts. Other fields are an error.
type suite struct {
	RuleFiles []string       `yaml:"rule_files"`
	Step      model.Duration `yaml:"evaluation_interval"`
	Tests     []test         `yaml:"tests"`
}

type test struct {
	Name     string         `yaml:"name"`
	Interval model.Duration `yaml:"interval"`
	Input    []inputSeries  `yaml:"input_series"`
	Checks   []check        `yaml:"alert_rule_test"`
}

type check struct {
	At    model.Duration `yaml:"eval_time"`
	Alert string         `yaml:"alertname"`
	Want  []alert        `yaml:"exp_alerts"`
}

func runTests(ctx context.Context, path string) error {
	s, err := readSuite(path)
	if err != nil {
		return err
	}
	rules, err := readRules(filepath.Dir(path), s.RuleFiles)
	if err != nil {
		return err
	}
	var failures []error
	for _, t := range s.Tests {
		series, err := load(t.Input, time.Duration(cmp.Or(t.Interval, s.Step)))
		if err != nil {
			return fmt.Errorf("%s: %w", t.Name, err)
		}
		e := newEvaluator(series, time.Duration(s.Step))
		for _, c := range t.Checks {
			if err := c.run(ctx, e, rules); err != nil {
				failures = append(failures, fmt.Errorf("%s: %s at %s: %w", t.Name, c.Alert, c.At, err))
			}
		}
	}
	return errors.Join(failures...)
}

func (c check) run(ctx context.Context, e *evaluator, rules map[string]rulefmt.Rule) error {
	rule, ok := rules[c.Alert]
	if !ok {
		return errors.New("there is no such alert")
	}
	firing, err := e.firing(ctx, rule, time.Duration(c.At))
	if err != nil {
		return err
	}
	if got, want := format(firing), format(c.Want); got != want {
		return fmt.Errorf("\n  got:  %s\n  want: %s", got, want)
	}
	return nil
}

func format(alerts []alert) string {
	lines := make([]string, len(alerts))
	for i, a := range alerts {
		lines[i] = fmt.Sprintf("%q %q", a.Labels, a.Annotations)
	}
	slices.Sort(lines)
	return "[" + strings.Join(lines, "\n         ") + "]"
}

func readSuite(path string) (*suite, error) {
	data, err := os.ReadFile(path) //nolint:gosec // The user names the file.
	if err != nil {
		return nil, err
	}
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	decoder.KnownFields(true)
	s := &suite{}
	if err := decoder.Decode(s); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	s.Step = cmp.Or(s.Step, model.Duration(time.Minute))
	return s, nil
}

func readRules(dir string, files []string) (map[string]rulefmt.Rule, error) {
	rules := map[string]rulefmt.Rule{}
	for _, file := range files {
		groups, errs := rulefmt.ParseFile(filepath.Join(dir, file), false, model.LegacyValidation, promQL, slog.Default())
		if err := errors.Join(errs...); err != nil {
			return nil, err
		}
		for _, group := range groups.Groups {
			for _, rule := range group.Rules {
				rules[rule.Alert] = rule
			}
		}
	}
	return rules, nil
}
