// Package figures collects the samples of a benchmark, and prints them as a table.
package figures

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
)

// Table has a row for each measure of each workload.
type Table struct{ rows []*row }

type row struct {
	workload, measure string
	samples           map[string][]float64 // by column
}

// Add adds a sample to a cell.
func (t *Table) Add(workload, measure, column string, sample float64) {
	r := t.row(workload, measure)
	r.samples[column] = append(r.samples[column], sample)
}

// row returns a row, which it adds if that is new.
func (t *Table) row(workload, measure string) *row {
	i := slices.IndexFunc(t.rows, func(r *row) bool { return r.workload == workload && r.measure == measure })
	if i < 0 {
		i, t.rows = len(t.rows), append(t.rows, &row{workload, measure, map[string][]float64{}})
	}
	return t.rows[i]
}

// AddP99 adds a row with the 99th percentile of another.
func (t *Table) AddP99(workload, of, measure string) {
	for column, samples := range t.row(workload, of).samples {
		t.Add(workload, measure, column, slices.Sorted(slices.Values(samples))[(len(samples)*99-1)/100])
	}
}

// Print writes Markdown, without the columns that are empty. It counts the samples of the first column.
func (t *Table) Print(out io.Writer, first string, others ...string) {
	columns := slices.DeleteFunc(append([]string{first}, others...), func(column string) bool {
		return !slices.ContainsFunc(t.rows, func(r *row) bool { return len(r.samples[column]) > 0 })
	})
	line := func(cells ...string) { _, _ = fmt.Fprintln(out, "|", strings.Join(cells, " | "), "|") }
	line(append([]string{"Workload", "Measure", "Samples"}, columns...)...)
	line(slices.Repeat([]string{"---"}, len(columns)+3)...)
	for i, r := range t.rows {
		cells := []string{r.workload, r.measure, strconv.Itoa(len(r.samples[first]))}
		if i > 0 && t.rows[i-1].workload == r.workload {
			cells[0] = ""
		}
		for _, column := range columns {
			cells = append(cells, summary(r.samples[column]))
		}
		line(cells...)
	}
	_, _ = fmt.Fprintln(out, "\nEach cell is the median, with the lowest and highest sample in brackets.")
}

func summary(samples []float64) string {
	if len(samples) == 0 {
		return ""
	}
	sorted, n := slices.Sorted(slices.Values(samples)), len(samples)
	median := figure((sorted[(n-1)/2] + sorted[n/2]) / 2)
	if sorted[0] == sorted[n-1] {
		return median
	}
	return fmt.Sprintf("%s (%s–%s)", median, figure(sorted[0]), figure(sorted[n-1]))
}

// figure keeps three digits, or all those before the point.
func figure(x float64) string {
	if x >= 100 {
		return fmt.Sprintf("%.0f", x)
	}
	return strconv.FormatFloat(x, 'g', 3, 64)
}
