package workload

import (
	"cmp"
	"time"

	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// Flagger keeps its target at zero, and runs a copy of it, the primary. For a new template it scales
// the target up and analyses it. Then it copies the template to the primary, or gives it up.

const (
	primarySuffix = "-primary"
	// flaggerInterval is how often Flagger looks at a target by default.
	flaggerInterval = time.Minute
)

// Flagger is what is known of the Canary that has a workload as its target.
type Flagger struct {
	// Forbidden means that the Canary may not be listed, so that only the primary tells of it.
	Forbidden bool
	// Phase is the Canary's, and Since when that began.
	Phase    string
	Since    time.Time
	Interval time.Duration
	// Primary is nil if there is none.
	Primary *Workload
}

// CanaryObject is the part of a Flagger Canary's JSON that we decode.
type CanaryObject struct {
	Metadata struct {
		Namespace string `json:"namespace"`
	} `json:"metadata"`
	Spec struct {
		TargetRef owner `json:"targetRef"`
		Analysis  struct {
			Interval string `json:"interval"`
		} `json:"analysis"`
	} `json:"spec"`
	Status struct {
		Phase              string      `json:"phase"`
		LastTransitionTime time.Time   `json:"lastTransitionTime"`
		Conditions         []condition `json:"conditions"`
	} `json:"status"`
}

// Target returns the workload that the Canary has.
func (o *CanaryObject) Target() ID {
	return ID{cmp.Or(o.Spec.TargetRef.Kind, Deployment), o.Metadata.Namespace, o.Spec.TargetRef.Name}
}

// Flagger returns the Canary's verdict, with no primary yet.
func (o *CanaryObject) Flagger() *Flagger {
	f := &Flagger{Phase: text.Clip(o.Status.Phase), Since: o.Status.LastTransitionTime}
	f.Interval, _ = time.ParseDuration(o.Spec.Analysis.Interval)
	for _, c := range o.Status.Conditions {
		// Flagger renews the status's own time for as long as a Canary stays Failed.
		if c.Type == "Promoted" && !c.LastUpdateTime.IsZero() {
			f.Since = c.LastUpdateTime
		}
	}
	return f
}

// Primary returns the name that Flagger gives to its copy of a workload.
func (id ID) Primary() ID { return ID{id.Kind, id.Namespace, id.Name + primarySuffix} }

func (l *look) judgeFlagger(w *Workload) Judgement {
	f, j := w.Flagger, Judgement{ID: w.ID(), Workload: w}
	promoted := f.Phase == "Succeeded" || f.Phase == "Initialized"
	looksIdle := f.Forbidden && w.Desired == 0
	atRest := promoted || f.Phase == "Failed" || looksIdle
	// A verdict from before Helm's revision is about that only if Flagger has since had the time to begin anew, and has not.
	isNew := !f.Forbidden && !f.Since.Before(l.deployedAt.Truncate(time.Second))
	hadTime := l.now.Sub(l.deployedAt) >= 2*cmp.Or(f.Interval, flaggerInterval)
	switch {
	case !atRest:
		return l.awaitVerdict(w, "waits for Flagger's verdict")
	case isNew && !promoted:
		return j.is(Rejected, "has failed Flagger's analysis, and was rolled back", "")
	case f.Primary == nil:
		return Judgement{ID: j.Primary()}.is(Missing, "has been deleted", "have Flagger create it again")
	case isNew, hadTime && f.Primary.Template.isCopyOf(w.Template):
		return l.judgePods(f.Primary)
	case !hadTime:
		return j.is(Progressing, "waits for Flagger to look at it", "")
	}
	return j.is(NotRun, "has a template that Flagger has not promoted", "have Flagger analyse it, or see its Canary for why it does not")
}

// awaitVerdict judges a workload that another controller is still trying out. Its pods can only speak against it.
func (l *look) awaitVerdict(w *Workload, what string) Judgement {
	j := Judgement{ID: w.ID(), Workload: w, Outdated: w.outdated()}
	if broken, is := l.findBroken(j, w.current()); is {
		return broken
	}
	return j.is(Progressing, what, "")
}
