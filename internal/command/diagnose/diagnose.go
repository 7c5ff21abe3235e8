// Package diagnose judges each link of a value's way from a commit to the pods, and says what would help.
// Start reading at the table in way.go. It has no client and no clock. docs/explain.md lists the same findings.
package diagnose

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/values-watcher/values-watcher/internal/command/assess"
	"github.com/values-watcher/values-watcher/internal/command/redact"
	"github.com/values-watcher/values-watcher/internal/command/shell"
	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// patience is how long helm-controller may take over what it does at once when it is well.
const patience = 2 * time.Minute

// Options is what the user tells us.
type Options struct {
	// Settings are the flags that the watcher is taken to run with.
	decide.Settings
	shell.Shell
	// ShowSecrets turns masking and redaction off.
	ShowSecrets bool
}

// subject is one release, and what has been found of it so far.
type subject struct {
	*assess.Assessment
	shell.Shell
	cluster Cluster
	quoter  redact.Quoter

	findings   []Finding
	notChecked []string
	// newChart is set by the link Chart, if Flux has yet to attempt what that holds.
	newChart bool
	// leftRunning is the sentence in which a finding says, by Flux's history, what a failure has left running.
	leftRunning string
	// upstream and chart are worked out when they are first needed.
	upstream func() []step
	chart    func() LinkResult
}

func newSubject(a *assess.Assessment, cluster Cluster, options Options) *subject {
	s := &subject{Assessment: a, Shell: options.Shell, cluster: cluster, quoter: redact.Quoter{Assessment: a, Secrets: cluster, ShowSecrets: options.ShowSecrets}}
	s.upstream = sync.OnceValue(func() []step { return walkUpstream(s) })
	s.chart = sync.OnceValue(func() LinkResult { return followChart(s) })
	return s
}

func (s *subject) report(links []Link) Report {
	for i := range s.findings {
		adjust(s, &s.findings[i])
	}
	rank, codes := map[bool]int{true: 0, false: 1}, Codes() // a stuck finding comes first
	slices.SortStableFunc(s.findings, func(a, b Finding) int {
		return cmp.Or(rank[a.Stuck]-rank[b.Stuck], slices.Index(codes, a.Code)-slices.Index(codes, b.Code))
	})
	return Report{
		Namespace:  text.Line(s.Rel.Key.Namespace),
		Name:       text.Line(s.Rel.Key.Name),
		Watched:    s.Watched(),
		Suspended:  s.Rel.Suspended,
		Ready:      readyStatus(s.Rel),
		Values:     valuesState(s),
		Stuck:      len(s.findings) > 0 && s.findings[0].Stuck,
		Findings:   append([]Finding{}, s.findings...),
		Links:      links,
		Sources:    listSources(s),
		Watcher:    s.Intent(),
		Rollout:    rolloutPlace(s),
		NotChecked: append([]string{}, s.notChecked...),
	}
}

// ownFailures are the findings that Flux would act on, were the release not suspended.
var ownFailures = []Code{
	UninstallUnfinished, ReleaseShared, ChartUnavailable, SourceMissing, ValuesInvalid, DependencyNotReady,
	StalledInProgress, RetriesExhausted, StaleStatus, Drifting, NotReady, UpgradeUndone,
}

// adjust takes back the advice that would break a hold, and tones down the failures of a release that is meant to stand still.
func adjust(s *subject, f *Finding) {
	if s.Wait != nil {
		f.Commands = slices.DeleteFunc(f.Commands, func(command string) bool { return command == s.reconcile() || command == s.force() })
	}
	if s.Rel.Suspended && slices.Contains(ownFailures, f.Code) {
		f.Stuck = false
		f.Detail += " The release is suspended, so Flux does nothing until it is resumed."
		f.Commands = slices.DeleteFunc(f.Commands, func(command string) bool { return command == s.reconcile() })
	}
}

func (s *subject) add(f Finding) {
	f = f.printable()
	if !slices.ContainsFunc(s.findings, func(old Finding) bool { return old.Code == f.Code && old.Summary == f.Summary }) {
		s.findings = append(s.findings, f)
	}
}

func (s *subject) found(codes ...Code) bool {
	return slices.ContainsFunc(s.findings, func(f Finding) bool { return slices.Contains(codes, f.Code) })
}

// account returns the finding with the first of the codes that has one, in a line.
func (s *subject) account(codes ...Code) string {
	for _, code := range codes {
		if i := slices.IndexFunc(s.findings, func(f Finding) bool { return f.Code == code }); i >= 0 {
			return s.findings[i].account()
		}
	}
	return "Ready says " + text.Name(s.Rel.Status.Ready.Reason)
}

// skipUnless notes what an error has kept from being checked.
func (s *subject) skipUnless(err error, what string) {
	if err != nil {
		s.unseen(what, err)
	}
}

// skip notes something that could not be checked.
func (s *subject) skip(note string) {
	note = text.Line(note)
	if !slices.Contains(s.notChecked, note) {
		s.notChecked = append(s.notChecked, note)
	}
}

// longerThan reports whether a time is known, and more than limit ago.
func (s *subject) longerThan(since time.Time, limit time.Duration) bool {
	return !since.IsZero() && s.Now.Sub(since) > limit
}

// lasting returns " for 5m", or "" if the time is not known.
func (s *subject) lasting(since time.Time) string {
	if since.IsZero() {
		return ""
	}
	return " for " + text.Age(since, s.Now)
}

func readyStatus(rel *release.Release) string {
	if rel.Status.Ready.Status == "True" || rel.Status.Ready.Status == "False" {
		return rel.Status.Ready.Status
	}
	return "Unknown"
}
