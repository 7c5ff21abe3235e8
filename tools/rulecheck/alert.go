package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/model/rulefmt"
	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/storage"
	"github.com/prometheus/prometheus/template"
)

type alert struct {
	Labels      map[string]string `yaml:"exp_labels"`
	Annotations map[string]string `yaml:"exp_annotations"`
}

// evaluator evaluates rules over fixed series, once every step from the epoch on.
type evaluator struct {
	engine *promql.Engine
	series storage.Queryable
	step   time.Duration
}

func newEvaluator(series storage.Queryable, step time.Duration) *evaluator {
	engine := promql.NewEngine(promql.EngineOpts{
		MaxSamples: 1_000_000, Timeout: time.Minute,
		NoStepSubqueryIntervalFn: func(int64) int64 { return step.Milliseconds() },
	})
	return &evaluator{engine: engine, series: series, step: step}
}

// firing returns the alerts that the rule's query has given at every step of its `for`.
func (e *evaluator) firing(ctx context.Context, rule rulefmt.Rule, at time.Duration) ([]alert, error) {
	if rule.KeepFiringFor != 0 {
		return nil, fmt.Errorf("%s: rulecheck does not implement keep_firing_for", rule.Alert)
	}
	last := at.Truncate(e.step)
	samples, err := e.query(ctx, rule.Expr, last)
	if err != nil {
		return nil, err
	}
	for since := last; last-since < time.Duration(rule.For); {
		if since -= e.step; since < 0 {
			return nil, nil
		}
		earlier, err := e.query(ctx, rule.Expr, since)
		if err != nil {
			return nil, err
		}
		samples = slices.DeleteFunc(samples, func(now promql.Sample) bool {
			return !slices.ContainsFunc(earlier, func(then promql.Sample) bool { return labels.Equal(now.Metric, then.Metric) })
		})
	}
	alerts := make([]alert, len(samples))
	for i, sample := range samples {
		if alerts[i], err = describe(ctx, rule, sample); err != nil {
			return nil, err
		}
	}
	return alerts, nil
}

func (e *evaluator) query(ctx context.Context, expr string, at time.Duration) (promql.Vector, error) {
	query, err := e.engine.NewInstantQuery(ctx, e.series, nil, expr, time.Unix(0, 0).Add(at))
	if err != nil {
		return nil, err
	}
	defer query.Close()
	return query.Exec(ctx).Vector()
}

// describe gives a sample the rule's labels and annotations.
func describe(ctx context.Context, rule rulefmt.Rule, sample promql.Sample) (alert, error) {
	const variables = "{{$labels := .Labels}}{{$value := .Value}}"
	a := alert{Labels: sample.Metric.Map(), Annotations: map[string]string{}}
	delete(a.Labels, model.MetricNameLabel)
	maps.Copy(a.Labels, rule.Labels)
	data := template.AlertTemplateData(sample.Metric.Map(), nil, "", sample)
	for name, text := range rule.Annotations {
		expanded, err := template.NewTemplateExpander(ctx, variables+text, name, data, model.Time(sample.T), nil, nil, nil).Expand()
		if err != nil {
			return alert{}, err
		}
		a.Annotations[name] = expanded
	}
	return a, nil
}
