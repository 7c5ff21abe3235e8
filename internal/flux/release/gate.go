package release

import (
	"cmp"
	"strconv"
	"strings"
)

// The annotations that the watcher and its commands write.
const (
	StateAnnotation = prefix + "state"
	// HeldAnnotation closes a release's gate for as long as it stands.
	HeldAnnotation = prefix + "held"
	// GenerationAnnotation names the generation that may pass the gate. So Flux closes the gate by itself at each change of the spec.
	GenerationAnnotation = prefix + "generation"
	// ApprovedAnnotation holds a token that stands for one change of one release.
	ApprovedAnnotation = prefix + "approved"
)

var ownAnnotations = []string{StateAnnotation, HeldAnnotation, GenerationAnnotation, ApprovedAnnotation}

// AnchorName is the suspended HelmRelease that a gate names. Flux asks only that it exists.
const AnchorName = "values-watcher-gate"

// Staged reports whether the release's changes wait for a turn or a time, so that it should have a gate.
func (r *Release) Staged() bool {
	ns := r.Policy.Namespace
	return r.Policy.Rollout != nil || r.Policy.Calendar != nil || ns != nil && ns.Calendar != nil
}

// SpecHeld reports whether the gate keeps the present spec from Flux.
func (r *Release) SpecHeld() bool {
	return r.GatesSpec && r.PassingGeneration != 0 && r.PassingGeneration != r.Generation
}

// GateClosed reports whether Flux cannot get past the release's gate.
func (r *Release) GateClosed() bool { return r.Gated && r.Held || r.SpecHeld() }

// readGate sorts the entries of dependsOn into the gate and the real dependencies, and reads the gate's annotations.
func (o *Object) readGate(r *Release) {
	for _, dep := range o.Spec.DependsOn {
		key := Key{Namespace: clip(cmp.Or(dep.Namespace, r.Key.Namespace)), Name: clip(dep.Name)}
		gate := strings.Contains(dep.ReadyExpr, HeldAnnotation)
		r.Gated, r.GatesSpec = r.Gated || gate, r.GatesSpec || gate && strings.Contains(dep.ReadyExpr, GenerationAnnotation)
		onlyGate := gate && (key == r.Key || key.Name == AnchorName || !strings.Contains(dep.ReadyExpr, "dep."))
		if !onlyGate {
			r.DependsOn, r.HasReadyExpr = append(r.DependsOn, key), r.HasReadyExpr || dep.ReadyExpr != ""
		}
	}
	annotations := o.Metadata.Annotations
	_, r.Held = annotations[HeldAnnotation]
	if value, set := annotations[GenerationAnnotation]; set {
		r.PassingGeneration = parseGeneration(value)
	}
	r.Approved = clip(annotations[ApprovedAnnotation])
}

// parseGeneration returns -1 for a text that the gate would not take for any generation.
func parseGeneration(value string) int64 {
	if n, _ := strconv.ParseInt(value, 10, 64); n > 0 && strconv.FormatInt(n, 10) == value {
		return n
	}
	return -1
}
