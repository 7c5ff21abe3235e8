// Command renderbench measures diff --render beside helm template, on a chart of its own and on those of a folder.
// It needs Linux, and no cluster. docs/performance.md describes the method.
package main

import (
	"flag"
	"fmt"
	"io"
	"os"
	"regexp"
	"time"

	"github.com/values-watcher/values-watcher/test/cluster"
	"github.com/values-watcher/values-watcher/test/figures"
	"github.com/values-watcher/values-watcher/test/harness"
)

// The columns.
const (
	ourColumn   = "values-watcher"
	helmColumn  = "helm template"
	ratioColumn = "Ratio"
)

// bench is one run.
type bench struct {
	// program is the build of values-watcher that is measured. If it is empty, the harness builds one.
	program string
	// charts is a folder of further charts, or empty.
	charts  string
	only    *regexp.Regexp
	samples int
	// releases is the size of the workload with many releases, and crdSections that of our own chart's CRD.
	releases, crdSections int
	table                 figures.Table
}

const chartsUsage = `also measure the charts in this folder, packed or not.
NAME.values.yaml there gives a chart's values, and NAME.edit.yaml the edit that is laid over them`

func main() {
	b := &bench{only: regexp.MustCompile(""), releases: 30, crdSections: 60}
	flag.StringVar(&b.program, "program", "", "measure this build of values-watcher, and not a fresh one")
	flag.StringVar(&b.charts, "charts", "", chartsUsage)
	flag.TextVar(b.only, "only", b.only, "run only the workloads whose names match this regular expression: CHART/edit, CHART/many and CHART/upgrade")
	flag.IntVar(&b.samples, "samples", 5, "take this many samples of each measure")
	brief := flag.Bool("brief", false, "take one sample of each measure")
	flag.Parse()
	if *brief {
		b.samples = 1
	}
	harness.Script(func(t harness.T) { b.run(t, os.Stdout) })
}

func (b *bench) run(t harness.T, out io.Writer) {
	if b.samples < 1 {
		t.Fatalf("-samples must be 1 or more")
	}
	s := newStage(t)
	var err error
	s.helm, err = cluster.Tool("helm")
	s.must(err)
	s.program = b.program
	if s.program == "" {
		s.program, err = harness.Binary()
		s.must(err)
	}
	folders := []string{s.writeOwnChart(b.crdSections)}
	if b.charts != "" {
		folders = append(folders, b.charts)
	}
	workloads := b.workloads(s, s.serve(folders))
	if len(workloads) == 0 {
		t.Fatalf("no workload matches %s", b.only)
	}
	defer b.report(out) // after a failure too, with what there is
	for _, w := range workloads {
		t.Logf("%s running %s", time.Now().Format(time.TimeOnly), w.title)
		b.measure(s, w)
	}
}

// measure runs the two contenders turn about. Watching memory slows a program, so that has runs of its own.
func (b *bench) measure(s *stage, w workload) {
	diff, templates := s.diffCommand(w), s.templateCommands(w)
	// Helm's runs follow one another, so those of the first release show their peak.
	firstRelease := templates[:2]
	s.timeOf(firstRelease...)
	for _, note := range s.checkReport(diff, s.output(diff)) { // this run fills the cache
		s.Logf("  not checked: %s", note)
	}
	for range b.samples {
		ours, helms := s.timeOf(diff), s.timeOf(templates...)
		b.add(w, "CPU, s", ours.cpu.Seconds(), helms.cpu.Seconds())
		b.add(w, "wall time, s", ours.wall.Seconds(), helms.wall.Seconds())
		b.add(w, "peak memory, MiB", s.peakMiB(diff), s.peakMiB(firstRelease...))
	}
}

func (b *bench) add(w workload, measure string, ours, helms float64) {
	b.table.Add(w.title, measure, ourColumn, ours)
	b.table.Add(w.title, measure, helmColumn, helms)
	b.table.Add(w.title, measure, ratioColumn, ours/helms)
}

func (b *bench) report(out io.Writer) {
	b.table.Print(out, ourColumn, helmColumn, ratioColumn)
	_, _ = fmt.Fprintf(out, `Helm runs twice for each release, one run at a time, on the packed chart. The cache of values-watcher is warm.
CPU is user and system time, the workers' included. Memory is the highest sum of PSS over a program's processes, read every %s.
`, memoryInterval)
}
