// Command bench measures the real binary on a real kube-apiserver on loopback,
// beside Flux's own watcher and Reloader if it is given their binaries.
// docs/performance.md describes the workloads.
package main

import (
	"flag"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"time"

	"github.com/values-watcher/values-watcher/test/figures"
	"github.com/values-watcher/values-watcher/test/harness"
)

// The columns.
const (
	ours        = "values-watcher"
	baseline    = "Baseline"
	fluxWatcher = "Flux's watcher"
	reloader    = "Reloader"
	plainClient = "Plain client"
)

// bench is one run.
type bench struct {
	helmController, reloader string
	// program is the build of values-watcher that is measured. If it is empty, the harness builds the full program.
	program string
	// baseline is another build of values-watcher, measured turn about with this one.
	baseline string
	only     *regexp.Regexp
	// scale multiplies the numbers of objects.
	scale float64
	// brief takes one sample of each measure.
	brief bool
	table figures.Table
}

type workload struct {
	name      string
	needsHelm bool
	run       func(*bench, harness.T)
}

var workloads = append([]workload{
	{"shared-100", true, func(b *bench, t harness.T) { b.sharedConfigMap(t, 100, 9) }},
	{"shared-1000", true, func(b *bench, t harness.T) { b.sharedConfigMap(t, 1000, 5) }},
	{"metadata", true, (*bench).metadataOnly},
	{"lone", true, (*bench).loneEdit},
	{"bad-value", true, (*bench).badSharedValue},
	{"staging", true, (*bench).costOfStaging},
	{"group", false, (*bench).largeGroup},
	{"latency", false, (*bench).latency},
	{"fan-out", false, (*bench).fanOut},
	{"secrets", false, (*bench).unrelatedSecrets},
	{"few", false, func(b *bench, t harness.T) { b.manyReleases(t, 100, 3) }},
	{"releases", false, func(b *bench, t harness.T) { b.manyReleases(t, 10_000, 3) }},
	{"50000", false, func(b *bench, t harness.T) { b.manyReleases(t, 50_000, 1) }},
	{"commands-10", true, func(b *bench, t harness.T) { b.commands(t, 10) }},
	{"commands-2000", true, func(b *bench, t harness.T) { b.commands(t, 2000) }},
	{"large", false, (*bench).largeValues},
	{"160-large", false, (*bench).manyLargeValues},
}, heavyTenants()...)

func main() {
	b := &bench{helmController: os.Getenv("HELM_CONTROLLER"), reloader: os.Getenv("RELOADER"), baseline: os.Getenv("BASELINE"), only: regexp.MustCompile("")}
	flag.StringVar(&b.program, "program", "", "measure this build of values-watcher, and not a fresh one of the full program")
	flag.TextVar(b.only, "only", b.only, "run only the workloads whose names match this regular expression")
	flag.Float64Var(&b.scale, "scale", 1, "multiply the numbers of releases and Secrets by this")
	flag.BoolVar(&b.brief, "brief", false, "take one sample of each measure")
	flag.Parse()
	harness.Script(func(t harness.T) { b.run(t, os.Stdout) })
}

func (b *bench) run(t harness.T, out io.Writer) {
	defer b.report(out) // after a failure too, with what there is
	for _, workload := range workloads {
		if b.only.MatchString(workload.name) && (b.helmController != "" || !workload.needsHelm) {
			t.Logf("%s running %s", time.Now().Format(time.TimeOnly), workload.name)
			harness.Scope(t, func(t harness.T) { workload.run(b, t) })
		}
	}
}

func (b *bench) report(out io.Writer) {
	b.table.Print(out, ours, baseline, fluxWatcher, reloader, plainClient)
	if b.helmController == "" {
		_, _ = fmt.Fprintf(out, "Left out, since HELM_CONTROLLER is not set: the column %q, and every row that involves Helm.\n", fluxWatcher)
	}
	if b.reloader == "" {
		_, _ = fmt.Fprintf(out, "Left out, since RELOADER is not set: the column %q.\n", reloader)
	}
}

// builds returns the columns of the builds of values-watcher.
func (b *bench) builds() []string {
	if b.baseline == "" {
		return []string{ours}
	}
	return []string{ours, baseline}
}

// rounds returns each build n times, turn about.
func (b *bench) rounds(n int) []string { return slices.Repeat(b.builds(), b.samples(n)) }

func (b *bench) sized(n int) int { return max(int(float64(n)*b.scale), 2) }

func (b *bench) samples(n int) int {
	if b.brief {
		return 1
	}
	return n
}
