package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/storage"
)

type inputSeries struct {
	Series string `yaml:"series"`
	Values string `yaml:"values"`
}

// load holds the series in memory, with one sample each interval from the epoch on.
func load(inputs []inputSeries, interval time.Duration) (storage.Queryable, error) {
	var all []promql.Series
	for _, input := range inputs {
		metric, values, err := promQL.ParseSeriesDesc(input.Series + " " + input.Values)
		if err != nil {
			return nil, fmt.Errorf("series %s: %w", input.Series, err)
		}
		series := promql.Series{Metric: metric}
		for i, value := range values {
			if !value.Omitted {
				series.Floats = append(series.Floats, promql.FPoint{T: int64(i) * interval.Milliseconds(), F: value.Value})
			}
		}
		all = append(all, series)
	}
	return &storage.MockQueryable{MockQuerier: &storage.MockQuerier{
		SelectMockFunction: func(_ bool, _ *storage.SelectHints, matchers ...*labels.Matcher) storage.SeriesSet {
			return &seriesSet{rest: slices.DeleteFunc(slices.Clone(all), func(s promql.Series) bool {
				return !labels.Selector(matchers).Matches(s.Metric)
			}), SeriesSet: storage.EmptySeriesSet()}
		},
	}}, nil
}

type seriesSet struct {
	storage.SeriesSet // for Err and Warnings
	current           promql.Series
	rest              []promql.Series
}

func (s *seriesSet) Next() bool {
	if len(s.rest) == 0 {
		return false
	}
	s.current, s.rest = s.rest[0], s.rest[1:]
	return true
}

func (s *seriesSet) At() storage.Series { return promql.NewStorageSeries(s.current) }
