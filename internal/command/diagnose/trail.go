package diagnose

import (
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/text"
	"github.com/values-watcher/values-watcher/internal/flux/workload"
)

// Trail reads the rest of a value's way: the Kustomizations before the HelmRelease,
// and Helm's storage and the pods after it. That costs requests for each release, so
// status does without. An object that does not exist is nil, with no error.
type Trail interface {
	Kustomization(release.Key) (*Kustomization, error)
	FluxSource(gitops.Ref) (*FluxSource, error)
	// Metadata is that of a ConfigMap or a Secret.
	Metadata(source.ID) (*metav1.ObjectMeta, error)
	// Revisions returns those in Helm's storage that are not superseded, oldest first. If the newest
	// is not the one in the release's history and the release changes just then, the error is ErrMoving.
	Revisions(*release.Object) ([]Revision, error)
	Workloads(*release.Object) (workload.Snapshot, error)
}

// ErrMoving means that Flux was at work on a release between two reads that have to agree.
const ErrMoving outOfReach = "Flux was at work on the release just then"

// Gap is a link of a value's way that could not be read.
type Gap struct {
	// What completes "not checked: ".
	What string
	Err  error
}

func (g Gap) String() string { return text.Line(g.What + ": " + WhyUnread(g.Err)) }

// outOfReach is a reason for a Gap that is no failed read.
type outOfReach string

func (o outOfReach) Error() string { return string(o) }

const (
	errRemote  outOfReach = "the release is on another cluster (spec.kubeConfig)"
	errTooMany outOfReach = "there are too many"
)

// passing reports whether another try may close the gap.
func (g Gap) passing() bool { return !apierrors.IsForbidden(g.Err) && !errors.Is(g.Err, errRemote) }

// look is what a look along the Trail has found.
type look struct {
	findings []Finding
	gaps     []Gap
}

func found(f Finding) look { return look{findings: []Finding{f}} }

func unread(what string, err error) look { return look{gaps: []Gap{{what, err}}} }

func (l *look) join(others ...look) {
	for _, other := range others {
		l.findings, l.gaps = append(l.findings, other.findings...), append(l.gaps, other.gaps...)
	}
}

func (l *look) first(code Code) (Finding, bool) {
	if i := slices.IndexFunc(l.findings, func(f Finding) bool { return f.Code == code }); i >= 0 {
		return l.findings[i], true
	}
	return Finding{}, false
}

// lookAtValues finds what keeps a value from Helm, though the HelmRelease looks up to date.
func (s *subject) lookAtValues() (l look) {
	l.join(s.lookAtVariables(), s.lookAtStorage())
	return l
}

// lookAround finds what else a Ready condition does not tell.
func (s *subject) lookAround() (l look) {
	l.join(s.lookAtCommits(), s.lookAtChart(), s.lookAtPods())
	return l
}

// checkTrail adds all that the Trail shows.
func (s *subject) checkTrail() {
	l := s.lookAtValues()
	l.join(s.lookAround())
	for _, f := range l.findings {
		s.add(f)
	}
	if s.found(ChartUnavailable) && s.rel.Status.Ready.FalseBecause(release.ReasonSourceNotReady) { // that is the cause, and Flux's retries will not help
		s.findings = slices.DeleteFunc(s.findings, func(f Finding) bool { return f.Code == NotReady })
	}
	for _, gap := range l.gaps {
		s.skip(gap.String())
	}
}

// lastWrite returns the time of the latest write of a field manager that owns a key of a ConfigMap or a Secret.
// Kubernetes dates each manager's last write to the object, which may have been to another of its fields.
func lastWrite(m *metav1.ObjectMeta, key string) (last time.Time, manager string) {
	for i, write := range m.ManagedFields {
		keys := source.KeysWritten(&m.ManagedFields[i])
		if owns := slices.Contains(keys, key) || key == source.AllKeys && len(keys) > 0; owns && write.Time != nil && write.Time.After(last) {
			last, manager = write.Time.Time, write.Manager
		}
	}
	return last, manager
}

// patch returns a command that merges JSON into an object. kustomize-controller leaves this field manager's fields alone.
func (s *subject) patch(kind string, key release.Key, json string) string {
	return s.commandOn("kubectl patch "+kind, key, "--type=merge", "--field-manager=flux-client-side-apply", "-p", json)
}

// untilInGit ends the advice that comes with a patch.
func untilInGit(appliedBy *release.Key) string {
	if appliedBy == nil {
		return " The command does that."
	}
	return fmt.Sprintf(" That belongs in Git, since the Kustomization %s applies it; the command holds meanwhile, unless Git sets the field.", keyName(*appliedBy))
}
