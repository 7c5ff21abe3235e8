package workload

// Argo is the verdict of an Argo Rollout on its present template.
type Argo struct {
	// Degraded means that it was aborted, has timed out or is invalid.
	Degraded bool
	// Promoted means that the template is the stable one.
	Promoted bool
	// Paused means that it waits in a step, or for a person.
	Paused bool
}

// argoStatus is the part of a status that only a Rollout has.
type argoStatus struct {
	Phase                      string     `json:"phase"`
	Abort                      bool       `json:"abort"`
	CurrentPodHash             string     `json:"currentPodHash"`
	StableRS                   string     `json:"stableRS"`
	WorkloadObservedGeneration generation `json:"workloadObservedGeneration"`
}

func (s *argoStatus) verdict() *Argo {
	isStable := s.StableRS != "" && s.StableRS == s.CurrentPodHash
	return &Argo{Degraded: s.Abort || s.Phase == "Degraded", Promoted: s.Phase == "Healthy" || isStable, Paused: s.Phase == "Paused"}
}

// WorkloadRef returns the workload whose template a Rollout runs, or zero if it has its own.
func (o *Decoded) WorkloadRef() ID {
	if ref := o.Spec.WorkloadRef; ref.Name != "" {
		return ID{ref.Kind, o.Metadata.Namespace, ref.Name}
	}
	return ID{}
}

// HasSeen reports whether a Rollout's status is about the present spec of the workload in its workloadRef.
func (o *Decoded) HasSeen(ref *Workload) bool {
	return int64(o.Status.WorkloadObservedGeneration) >= ref.Generation
}

func (l *look) judgeArgo(w *Workload) Judgement {
	a := w.Argo
	switch {
	case w.Stale:
	case a.Degraded:
		return Judgement{ID: w.ID(), Workload: w}.is(Rejected, "is Degraded: Argo Rollouts has aborted it, or cannot go on", "")
	case !a.Promoted && a.Paused:
		j := l.awaitVerdict(w, "is paused before its promotion")
		if j.Wellness == Progressing {
			j.Remedy = "promote it, or let its pause run out"
		}
		return j
	case !a.Promoted:
		return l.awaitVerdict(w, "waits for its promotion by Argo Rollouts")
	}
	return l.judgePods(w)
}
