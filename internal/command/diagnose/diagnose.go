// Package diagnose says why a HelmRelease is stuck, and what would help. It has
// no client and no clock. docs/explain.md lists the same findings.
package diagnose

import (
	"cmp"
	"slices"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/decide/schedule"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// patience is how long helm-controller may take over what it does at once when it is well.
const patience = 2 * time.Minute

// Options is what the user tells us.
type Options struct {
	// Settings are the flags that the watcher is taken to run with.
	decide.Settings
	// ClusterFlags are added to each suggested command, so that it reaches the same cluster.
	ClusterFlags []string
	// ShowSecrets turns masking and redaction off.
	ShowSecrets bool
}

// Cluster is what was read once for all releases.
type Cluster struct {
	Now time.Time
	CRD CRD
	// Releases holds each release's dependencies, and those of every dependency that is not Ready.
	Releases map[release.Key]Lookup
	// Place returns what the record of its group says of a member. It is zero if that is unknown. Place itself may be nil.
	Place func(*release.Release) Place
	// Around is what further findings need. Without it, they are left out.
	Around Surroundings
	// Trail is what explain and wait look along. Alone says that the command is about one release, and can afford all of it.
	Trail Trail
	Alone bool
	// Watcher is set for explain.
	Watcher Watcher
	// Substitutions lets Flux's messages be redacted of what a Kustomization has put in from Secrets.
	Substitutions SubstitutionFinder
	// Secret returns the content of a referenced Secret by key, to be redacted from Flux's messages, if that is known.
	Secret func(source.ID) (contents map[string]source.Content, known bool)
}

// CRD is the state of the HelmRelease CustomResourceDefinition.
type CRD struct {
	DeletedAt  time.Time
	Finalizers []string
	Err        error
}

// Lookup is the answer to a read of a release. The zero value is one that does not exist.
type Lookup struct {
	Object *release.Object
	// Release is kept because every release that waits for this one walks over it.
	Release *release.Release
	Err     error
}

// Found returns the Lookup of a release that exists.
func Found(obj *release.Object) Lookup { return Lookup{Object: obj, Release: obj.Release()} }

// subject is one release under diagnosis.
type subject struct {
	Options
	cluster *Cluster
	obj     *release.Object
	rel     *release.Release
	view    source.View

	Assessment
	// wait is what the watcher's trigger would have to wait for, or nil.
	wait *schedule.Wait

	findings   []Finding
	notChecked []string
}

// Diagnose reports on one release. The view holds the readings of its uses, in order.
func Diagnose(obj *release.Object, view source.View, cluster *Cluster, options Options) Report {
	s := examine(obj, view, cluster, options)
	if cluster.Trail != nil && !s.rel.Deleting {
		s.checkTrail()
		s.sortFindings()
	}
	if cluster.Watcher != nil && !s.rel.Deleting {
		s.checkWatcher()
		s.sortFindings()
	}
	return Report{
		Namespace:  text.Line(s.rel.Key.Namespace),
		Name:       text.Line(s.rel.Key.Name),
		Watched:    s.watched(),
		Suspended:  s.rel.Suspended,
		Ready:      readyStatus(s.rel),
		Values:     s.valuesState(),
		Stuck:      len(s.findings) > 0 && s.findings[0].Stuck,
		Findings:   append([]Finding{}, s.findings...),
		Sources:    s.sources(),
		Watcher:    s.plan(),
		Rollout:    s.rolloutPlace(),
		NotChecked: append([]string{}, s.notChecked...),
	}
}

func examine(obj *release.Object, view source.View, cluster *Cluster, options Options) *subject {
	s := &subject{Options: options, cluster: cluster, obj: obj, rel: obj.Release(), view: view}
	s.Assessment = Assess(s.rel, view, &s.Settings, cluster.Now)
	s.dropIgnoredLiteral()
	s.wait = s.findHold(s.approved())
	s.check()
	s.sortFindings()
	return s
}

func (s *subject) sortFindings() {
	codes := Codes()
	slices.SortStableFunc(s.findings, func(a, b Finding) int {
		return cmp.Or(falseFirst(b.Stuck, a.Stuck), slices.Index(codes, a.Code)-slices.Index(codes, b.Code))
	})
}

func (s *subject) check() {
	s.noteUnread()
	s.checkCRD()
	if s.rel.Deleting { // Flux looks at nothing else now
		s.checkDeleting()
		return
	}
	s.checkUninstalling()
	s.checkTwins()
	s.checkChart()
	s.checkSources()
	s.checkDependencies()
	s.checkApplied()
	s.checkStalled()
	s.checkStaleStatus()
	s.checkDrift()
	s.checkNotReady()
	s.checkUndone()
	if s.rel.Suspended {
		s.excuseSuspended()
		s.checkSuspended()
	} else {
		s.checkAnswering()
	}
	s.checkHeld()
	s.checkPreserved()
	s.checkOptional()
	s.checkTargetPaths()
	s.checkRollout()
	s.checkSettings()
}

// excuseSuspended tones down the findings so far: the release is meant to stand still.
func (s *subject) excuseSuspended() {
	for i := range s.findings {
		f := &s.findings[i]
		if f.Code != CRDTerminating && f.Code != ValuesNotApplied {
			f.Stuck = false
			f.Detail += " The release is suspended, so Flux does nothing until it is resumed."
			f.Commands = slices.DeleteFunc(f.Commands, func(command string) bool { return command == s.reconcile() })
		}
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

// skip notes something that could not be checked.
func (s *subject) skip(note string) {
	if note = text.Line(note); !slices.Contains(s.notChecked, note) {
		s.notChecked = append(s.notChecked, note)
	}
}

func (s *subject) watched() bool { return s.rel.Policy.Watched(s.WatchAllReleases) }

func (s *subject) ready() release.ObjectCondition { return s.obj.Condition(meta.ReadyCondition) }

// longerThan reports whether a time is known, and more than limit ago.
func (s *subject) longerThan(since time.Time, limit time.Duration) bool {
	return !since.IsZero() && s.cluster.Now.Sub(since) > limit
}

// lasting returns " for 5m", or "" if the time is not known.
func (s *subject) lasting(since time.Time) string {
	if since.IsZero() {
		return ""
	}
	return " for " + Age(since, s.cluster.Now)
}

// Age says how long ago a time was, as kubectl does. Clocks differ, so the future is "0s".
func Age(then, now time.Time) string { return duration.HumanDuration(max(now.Sub(then), 0)) }

func readyStatus(rel *release.Release) string {
	switch status := metav1.ConditionStatus(rel.Status.Ready.Status); status {
	case metav1.ConditionTrue, metav1.ConditionFalse:
		return string(status)
	default:
		return string(metav1.ConditionUnknown)
	}
}

func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}
