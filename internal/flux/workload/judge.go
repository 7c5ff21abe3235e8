package workload

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// Wellness is what one look shows of a workload. Only Well is evidence that it works.
type Wellness int

// The conditions.
const (
	// Unseen means that it could not be read.
	Unseen Wellness = iota
	// Well means that it has all its pods, and those of its template are ready. See also Judgement.Outdated.
	Well
	// Off means that it is meant to have no pods: by its chart, for lack of a matching node, or since an Argo Rollout runs them.
	Off
	// Progressing means that it is on its way, and Stalled that it has stopped on that way, as with a pod that stays Pending.
	Progressing
	Stalled
	// Broken means that a container of its template crashes, or cannot start.
	Broken
	// Rejected means that Flagger or Argo Rollouts has given its template up.
	Rejected
	// Undone means that somebody has changed its template since Helm applied it, as with kubectl rollout undo.
	Undone
	// Missing means that the manifest has it, and the cluster does not.
	Missing
	// NotRun means that no pod gets its template until somebody acts: OnDelete, a partition, or a pause.
	NotRun
	// ScaledToZero means that it has no replicas, which its chart has not asked for.
	ScaledToZero
)

// Judgement is the Condition of one workload, and its cause.
type Judgement struct {
	ID
	Wellness Wellness
	// Cause is safe text that names the workload. It is empty if that is Well.
	Cause string
	// Remedy is what would get the template to a pod, as in "resume it", or "".
	Remedy string
	// Pod is "" if no pod shows why. Crashed names its container that has stopped, if one has.
	Pod, Crashed string
	// Outdated counts the pods of an earlier template. A workload that is Well has some only if its strategy keeps them.
	Outdated int
	// Workload has the pods that were judged, which for Flagger may be the primary's. It is nil if it is Missing or Unseen.
	Workload *Workload

	// wellSince is since when some pod of the template has been ready. It is zero if none is, or if a verdict is still to come.
	wellSince time.Time
}

func (j Judgement) is(state Wellness, what, remedy string) Judgement {
	j.Wellness, j.Cause, j.Remedy = state, j.String()+" "+what, remedy
	return j
}

// Judge compares what a release runs with what Helm has applied. It returns one judgement for each workload that either has,
// and none for a release without workloads. A nil manifest is one that is Unread. A Truncated snapshot is for the caller to report.
// It has no history to go by, as a Monitor has, and so goes by the times in the objects.
func Judge(s Snapshot, m *RevisionManifest, now time.Time) []Judgement {
	m = cmp.Or(m, &RevisionManifest{Unread: true})
	return judgeAll(s, m, Span{}, now)
}

// judgeAll is Judge within a soak, or outside one if the span is zero.
func judgeAll(s Snapshot, m *RevisionManifest, soak Span, now time.Time) (all []Judgement) {
	charted := m.workloads()
	for i := range s.Workloads {
		w := &s.Workloads[i]
		l := look{deployedAt: m.DeployedAt, soak: soak, now: now}
		if at := slices.IndexFunc(charted, func(d declared) bool { return d.ID == w.ID() }); at >= 0 {
			l.chart = charted[at]
		} else if !m.Unread { // an operator has passed the release's labels on, and its template and replicas are the operator's business
			l.chart.off, l.foreign = true, true
		}
		l.hasRollout = w.HasRollout || slices.ContainsFunc(charted, func(d declared) bool { return d.takesTemplateOf == w.ID() })
		all = append(all, l.judge(w))
	}
	for _, d := range charted {
		if !slices.ContainsFunc(s.Workloads, func(w Workload) bool { return w.ID() == d.ID }) {
			all = append(all, s.judgeAbsent(d.ID))
		}
	}
	return all
}

func (s *Snapshot) judgeAbsent(id ID) Judgement {
	j := Judgement{ID: id}
	switch {
	case id.Kind == Rollout && s.RolloutsForbidden:
		return j.is(Unseen, "may not be listed", "grant list on rollouts.argoproj.io")
	case s.Namespace != "" && id.Namespace != s.Namespace:
		return j.is(Unseen, "is in the namespace "+text.Name(id.Namespace)+", which was not read", "")
	case s.Truncated:
		return j.is(Unseen, "is one of too many workloads", "")
	}
	return j.is(Missing, "has been deleted", "force an upgrade, which creates it again")
}

// look is what a workload is judged against.
type look struct {
	chart declared
	// foreign means that the manifest does not have the workload, and hasRollout that an Argo Rollout runs its template.
	foreign, hasRollout bool
	deployedAt, now     time.Time
	soak                Span
}

func (l *look) judge(w *Workload) Judgement {
	j := Judgement{ID: w.ID(), Workload: w}
	// Helm's next try of a change leaves what somebody has added to a template, so an edit counts from the first.
	edited := w.Template.editedField(l.chart.template, earliest(l.soak.Attempted, l.deployedAt))
	switch {
	case edited != "" && !l.foreign:
		return j.is(Undone, "no longer has the template that Helm applied: somebody has changed "+text.Name(edited),
			"take that edit back, or make it in the values")
	case l.hasRollout:
		return j.is(Off, "lends its template to an Argo Rollout", "")
	case w.Flagger != nil:
		return l.judgeFlagger(w)
	case w.Argo != nil:
		return l.judgeArgo(w)
	}
	return l.judgePods(w)
}

// judgePods judges a workload by the pods of its present template.
func (l *look) judgePods(w *Workload) Judgement {
	pods := w.current()
	j := Judgement{ID: w.ID(), Workload: w, Outdated: w.outdated(), wellSince: readySince(pods)}
	switch {
	case w.Desired > 0 || w.Kind == DaemonSet && w.Stale:
	case l.chart.off || w.Kind == DaemonSet:
		return Judgement{ID: j.ID, Workload: w}.is(Off, "is meant to have no pods", "")
	default:
		return Judgement{ID: j.ID, Workload: w}.is(ScaledToZero, "is scaled to zero", "scale it up")
	}
	if broken, is := l.findBroken(j, pods); is {
		return broken
	}
	if i := slices.IndexFunc(pods, func(pod Pod) bool { return !pod.Ready }); i >= 0 {
		return l.judgeUnready(j, &pods[i])
	}
	return l.judgeCount(j, len(pods))
}

func (l *look) findBroken(j Judgement, pods []Pod) (_ Judgement, found bool) {
	for _, pod := range pods {
		for _, c := range pod.Containers {
			what := c.fault()
			switch {
			case c.Waiting == CrashLoop:
				j.Crashed = c.Name
			case c.Waiting != "" && what != "":
			case c.Restarts >= maxCrashes && c.LastExit.After(latest(l.now.Add(-recovery), l.soak.Since)):
				j.Crashed, what = c.Name, fmt.Sprintf("has restarted %d times, once in the last minute", c.Restarts)
			default:
				continue
			}
			j.Wellness, j.Cause, j.Pod = Broken, j.Workload.describe(&pod, &c, what), pod.Name
			return j, true
		}
	}
	return j, false
}

func (l *look) judgeUnready(j Judgement, pod *Pod) Judgement {
	j.Wellness, j.Pod, j.Cause = Progressing, pod.Name, j.String()+": pod "+text.Name(pod.Name)+" is not ready"
	if l.now.Sub(pod.changedAt()) >= patience {
		j.Wellness, j.Remedy = Stalled, "mend what keeps the pod from starting"
		j.Cause = fmt.Sprintf("%s: pod %s has not been ready for over %d minutes", j, text.Name(pod.Name), int(patience.Minutes()))
	}
	return j
}

// judgeCount judges a workload that has so many pods of its template, all of them ready.
func (l *look) judgeCount(j Judgement, ready int) Judgement {
	w := j.Workload
	hasAll := ready+j.Outdated >= w.Desired || w.Truncated && w.Updated >= w.Desired
	var what string
	switch {
	case w.Stale:
		what = "has a spec that its controller has yet to see"
	case w.cannotTellPods():
		what, j.Remedy = "has pods of several templates, which cannot be told apart", "grant list on replicasets and controllerrevisions"
	case ready == 0 && w.Strategy.keepsAll(w.Desired, j.Outdated):
		return j.is(NotRun, "has no pod of its new template, since "+w.Strategy.Why, w.Strategy.Remedy)
	case ready > 0 && hasAll && w.Strategy.allows(j.Outdated):
		j.Wellness = Well
		return j
	case w.CannotCreate:
		return j.is(Stalled, "cannot create its pods", "mend what refuses them, which its events name")
	case ready+j.Outdated == 0:
		what = "has no pods"
	case ready == 0:
		what = "has no pod of its new template"
	default:
		what = "does not have its template on all of its pods yet"
	}
	if l.now.Sub(latest(w.Written, l.deployedAt)) >= patience {
		return j.is(Stalled, what, cmp.Or(j.Remedy, "mend what holds its rollout up, which its events name"))
	}
	return j.is(Progressing, what, j.Remedy)
}

// readySince returns since when the pod that has been ready for longest has been, or zero.
func readySince(pods []Pod) (since time.Time) {
	for _, pod := range pods {
		if pod.Ready {
			since = earliest(since, pod.changedAt())
		}
	}
	return since
}
