package main

import (
	"encoding/json"
	"io"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"
)

// use is one selector of a query.
type use struct {
	Metric string
	// Equal holds the values that labels are compared with by = or !=.
	Equal map[string]string
	// Labels are those that the selector matches on, or that an aggregation around it groups by.
	Labels []string
}

func printUses(out io.Writer, query string) error {
	expr, err := promQL.ParseExpr(query)
	if err != nil {
		return err
	}
	var uses []use
	parser.Inspect(expr, func(node parser.Node, path []parser.Node) error {
		if selector, ok := node.(*parser.VectorSelector); ok {
			uses = append(uses, useOf(selector, path))
		}
		return nil
	})
	return json.NewEncoder(out).Encode(uses)
}

func useOf(selector *parser.VectorSelector, path []parser.Node) use {
	u := use{Metric: selector.Name, Equal: map[string]string{}}
	for _, matcher := range selector.LabelMatchers {
		if matcher.Name == model.MetricNameLabel {
			continue
		}
		u.Labels = append(u.Labels, matcher.Name)
		if matcher.Type == labels.MatchEqual || matcher.Type == labels.MatchNotEqual {
			u.Equal[matcher.Name] = matcher.Value
		}
	}
	for _, node := range path {
		if aggregation, ok := node.(*parser.AggregateExpr); ok {
			u.Labels = append(u.Labels, aggregation.Grouping...)
		}
	}
	return u
}
