package standin

import (
	"cmp"
	"context"
	"errors"

	"github.com/fluxcd/pkg/apis/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// This file has what a World may add: where the chart comes from, and a Helm storage apart from the status.

// ErrSourceNotReady means that source-controller has yet to build the chart.
var ErrSourceNotReady = errors.New("is not ready")

// Charts is a World with source-controller's objects in it. In any other, the chart is always ready and keeps its name.
type Charts interface {
	// ApplyChart makes, updates or deletes the HelmChart of spec.chart, and returns status.helmChart.
	ApplyChart(ctx context.Context) (string, error)
	// FindArtifact picks the artifact that Download will get. It may fail with ErrSourceNotReady.
	FindArtifact(ctx context.Context) error
	// Downloaded returns the name of the chart that Download has got, and its digest if it is from an OCIRepository.
	Downloaded() (name, digest string)
}

// Storage is a World in which Helm's storage can differ from status.history, as after a restore or a helm rollback.
type Storage interface {
	// Newest returns the number of the newest revision, or 0 if nothing is installed.
	Newest() int
}

// applyChart comes before the first write, so the HelmChart follows a spec that gets no further.
func (r *Reconcile) applyChart(ctx context.Context) error {
	charts, ok := r.world.(Charts)
	if !ok {
		return nil
	}
	name, err := charts.ApplyChart(ctx)
	if err == nil {
		r.hr.Status.HelmChart = name
	}
	return err
}

func (r *Reconcile) findArtifact(ctx context.Context) step {
	charts, ok := r.world.(Charts)
	if !ok {
		return r.readValues(ctx)
	}
	switch err := charts.FindArtifact(ctx); {
	case errors.Is(err, ErrSourceNotReady):
		r.passed("ArtifactFailed")
		r.mark(meta.ReadyCondition, metav1.ConditionFalse, "SourceNotReady", err.Error())
		return r.leave(Result{After: cmp.Or(r.options.RequeueDependency, defaultRequeueDependency)})
	case err != nil:
		r.mark(meta.ReadyCondition, metav1.ConditionFalse, "ArtifactFailed", "could not get Source object: "+err.Error())
		return r.leave(Result{BackOff: true})
	}
	r.passed("ArtifactFailed")
	r.passed("SourceNotReady")
	return r.readValues(ctx)
}

func (r *Reconcile) downloaded() (name, digest string) {
	if charts, ok := r.world.(Charts); ok {
		return charts.Downloaded()
	}
	return defaultChartName, ""
}

// targetChanged reports whether the installed release, or its chart, has another name than is wanted.
func (r *Reconcile) targetChanged() bool {
	history := r.hr.Status.History
	chart, _ := r.downloaded()
	return len(history) > 0 && (history[0].Name != r.hr.releaseName() || history[0].ChartName != chart)
}

// uninstallOldTarget runs Helm with no write before it but the one that begins a reconcile. The next reconcile installs.
func (r *Reconcile) uninstallOldTarget(ctx context.Context) step {
	s := &r.hr.Status
	r.world.Uninstall(ctx)
	r.mark(released, metav1.ConditionFalse, "UninstallSucceeded", "Helm uninstall succeeded for "+s.History[0].describe())
	r.summarize()
	s.History, s.Failures, s.InstallFailures, s.UpgradeFailures = nil, 0, 0, 0
	return r.leave(Result{BackOff: true})
}

// newest returns the number of Helm's newest revision, or 0, and whether the status knows that revision.
func (r *Reconcile) newest() (number int, known bool) {
	if history := r.hr.Status.History; len(history) > 0 && history[0].Status != uninstalled {
		number = history[0].Version
	}
	if storage, ok := r.world.(Storage); ok {
		return storage.Newest(), storage.Newest() == number
	}
	return number, true
}
