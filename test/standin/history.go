package standin

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	deployed    = "deployed"
	superseded  = "superseded"
	failed      = "failed"
	uninstalled = "uninstalled"

	maxHistory = 5
)

// History is status.history, newest first.
type History []Revision

// Revision is an entry of status.history.
type Revision struct {
	Version       int         `json:"version"`
	Status        string      `json:"status"`
	Action        string      `json:"action,omitempty"`
	ConfigDigest  string      `json:"configDigest"`
	ChartVersion  string      `json:"chartVersion"`
	ChartName     string      `json:"chartName"`
	Name          string      `json:"name"`
	Namespace     string      `json:"namespace"`
	Digest        string      `json:"digest"`
	FirstDeployed metav1.Time `json:"firstDeployed"`
	// LastDeployed is when the action began, and not when it ended.
	LastDeployed metav1.Time `json:"lastDeployed"`
	// TestHooks is nil until the revision has been tested. The map is never changed.
	TestHooks *map[string]TestHook `json:"testHooks,omitempty"`
	// Rollout is the value of that name, which a rollback needs. It borrows a field that the CRD has.
	Rollout string `json:"appVersion,omitempty"`
}

func (h Revision) describe() string {
	return fmt.Sprintf("release %s/%s.v%d with chart %s@%s", h.Namespace, h.Name, h.Version, h.ChartName, h.ChartVersion)
}

// previous returns the index of the revision that a rollback would bring back, or -1.
func (h History) previous(ignoreTests bool) int {
	for i := 1; i < len(h); i++ {
		if (h[i].Status == deployed || h[i].Status == superseded) && (ignoreTests || !h[i].failedTest()) {
			return i
		}
	}
	return -1
}

// truncateHistory drops all that is older than the target of a rollback. With no target, or no rollbacks, it keeps five.
func (r *Reconcile) truncateHistory() {
	s := &r.hr.Status
	keep := min(len(s.History), maxHistory)
	if target := s.History.previous(r.ignoresTests()); target > 0 && !r.retriesOnFailure() {
		keep = target + 1
	}
	s.History = s.History[:keep]
}

// newRevision returns the revision that an action begins now, with the values and the chart of another.
func (r *Reconcile) newRevision(action string, like Revision) Revision {
	now := r.now()
	number, _ := r.newest()
	chart, _ := r.downloaded()
	revision := Revision{
		Version: number + 1, Name: r.hr.releaseName(), Namespace: r.hr.Namespace, FirstDeployed: now, LastDeployed: now,
		ChartName: chart, ChartVersion: like.ChartVersion, ConfigDigest: like.ConfigDigest, Digest: like.ConfigDigest, Rollout: like.Rollout,
	}
	if history := r.hr.Status.History; len(history) > 0 {
		revision.FirstDeployed = history[0].FirstDeployed
	}
	if !r.options.Old {
		revision.Action = action
	}
	return revision
}

// store adds a revision. One that is deployed supersedes the last that was, or else the failed one that it was made from.
func (r *Reconcile) store(status string, revision Revision) {
	s := &r.hr.Status
	if status == deployed && len(s.History) > 0 {
		replaced := slices.IndexFunc(s.History, func(h Revision) bool { return h.Status == deployed })
		if replaced >= 0 || revision.Action != rollback {
			s.History[max(replaced, 0)].Status = superseded
		}
	}
	revision.Status = status
	s.History = slices.Concat(History{revision}, s.History)
}
