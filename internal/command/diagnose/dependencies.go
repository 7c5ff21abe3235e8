package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/values-watcher/values-watcher/internal/command/assess"
	"github.com/values-watcher/values-watcher/internal/decide/memory"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/text"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// walk follows dependsOn to the releases at the root of a wait.
type walk struct {
	*subject
	// waiting means that Flux says so. If not, the wait is still to come.
	waiting, foundCycle bool

	path []release.Key // from the subject to the release being looked at
	// done holds the releases reached so far; false while one is on the path.
	done map[release.Key]bool
}

// judgeDependencies asks whether Flux waits for another release, or will have to. Only a hold gives up on one, since Flux never does.
func judgeDependencies(s *subject) LinkResult {
	checkDependencies(s)
	if s.found(DependencyNotReady) && !s.Rel.Suspended {
		return pending(s.account(DependencyNotReady))
	}
	return right("no change waits for a dependency")
}

func checkDependencies(s *subject) {
	waiting := s.Rel.Status.Ready.FalseBecause(release.ReasonDependencyNotReady) && !s.Rel.GateClosed() // a closed gate keeps Flux from looking again
	if !waiting && (s.Comparison != values.Different || s.Rel.Suspended) {
		return
	}
	w := &walk{subject: s, waiting: waiting, path: []release.Key{s.Rel.Key}, done: map[release.Key]bool{s.Rel.Key: false}}
	blocked := w.follow(s.Object, s.Rel)
	if !waiting {
		return
	}
	named, isNamed := namedDependency(s)
	switch {
	case !blocked:
		addStaleWait(s)
	case isNamed && isReady(s, named) && !hasReadyExpr(s.Object, named):
		s.add(Finding{
			Code: DependencyNotReady, Summary: fmt.Sprintf("Flux's message names %s, which is Ready already", release.NameOf(named)),
			Detail: "The message is stale. Flux names the next dependency when it looks again.",
		})
	}
}

// follow reports what holds obj back, and whether anything does or may.
func (w *walk) follow(obj *release.HelmRelease, rel *release.Release) (blocked bool) {
	for _, key := range rel.DependsOn {
		if hasReadyExpr(obj, key) {
			w.skip(fmt.Sprintf("the readyExpr of the dependency %s: it is not evaluated here", release.NameOf(key)))
		}
		if isReady(w.subject, key) || !w.waiting && hasReadyExpr(obj, key) {
			continue
		}
		blocked = true
		w.path = append(w.path, key)
		done, seen := w.done[key]
		if !seen {
			w.done[key] = false
			w.visit(key)
			w.done[key] = true
		} else if !done && !w.foundCycle { // a tangle has very many
			w.foundCycle = true
			w.add(Finding{
				Code: DependencyNotReady, Stuck: true, Summary: "dependsOn has a cycle: " + w.chain(),
				Detail: "Each of these releases waits for the next, so none will ever start. Remove one of the dependsOn entries.",
			})
		}
		w.path = w.path[:len(w.path)-1]
	}
	return blocked
}

// visit reports a dependency that is not Ready, unless the cause lies further down.
func (w *walk) visit(key release.Key) {
	dep := w.cluster.Release(key)
	f := Finding{Code: DependencyNotReady}
	state := "could not be read"
	switch {
	case dep.Err != nil:
		w.skip(fmt.Sprintf("the dependency %s: %s", release.NameOf(key), text.WhyUnread(dep.Err)))
		if !w.waiting {
			return
		}
		f.Detail = "Someone who may read that release can follow it further."
	case dep.Object == nil:
		state, f.Stuck = "does not exist", true
		f.Detail = "Create it, or correct the name or namespace in dependsOn."
		f.Commands = []string{w.Command("flux", "get", "helmreleases", "-A")}
	default:
		state, f.Stuck = w.standstill(dep.Object, dep.Release)
		if state == "" {
			blockedFurtherDown := w.follow(dep.Object, dep.Release)
			if blockedFurtherDown {
				return
			}
		}
		state = cmp.Or(state, progress(dep.Release))
		f.Detail = "Flux goes on by itself once that release is Ready for its current generation."
		f.Commands = []string{w.CommandOn("values-watcher explain", key)}
	}
	verb := "will have to wait"
	if w.waiting {
		onPurpose := dep.Release != nil && (dep.Release.Phase() == release.AtGate || w.onItsWay(dep.Release))
		tooLong := !onPurpose && w.longerThan(w.Rel.Status.Ready.Since, 2*w.Rel.Timeout)
		verb, f.Stuck = "waits", f.Stuck || tooLong
	}
	f.Summary = fmt.Sprintf("%s for %s, which %s", verb, release.NameOf(key), state)
	f.Detail = "The chain is " + w.chain() + ". " + f.Detail
	w.add(f)
}

// onItsWay reports whether a dependency is slow and no worse: in a rollout, or about to start one.
func (w *walk) onItsWay(dep *release.Release) bool {
	moved := dep.Status.Ready.Since
	for _, key := range dep.DependsOn {
		if next := w.cluster.Release(key).Release; next != nil {
			moved = memory.Latest(moved, next.Status.Ready.Since)
		}
	}
	limit := patience
	if dep.Status.Ready.True() { // for an older generation, which is in order only while Flux writes the status
		limit = patchGap
	}
	movedLately := !moved.IsZero() && !w.longerThan(moved, limit)
	return !dep.Failed() && (atWork(dep, w.Now) || movedLately)
}

// standstill says what keeps a dependency from becoming Ready, whatever its own dependencies do.
func (w *walk) standstill(obj *release.HelmRelease, rel *release.Release) (state string, stuck bool) {
	finishing := atWork(rel, w.Now) || !w.longerThan(rel.Status.Ready.Since, patchGap)
	switch {
	case rel.Deleting:
		return "is being deleted", true
	case rel.Suspended && rel.Status.ObservedGeneration != rel.Generation && finishing:
		return "is suspended, and still finishing its action", false
	case rel.Suspended:
		return "is suspended and " + strings.TrimPrefix(progress(rel), "is "), true
	case rel.Status.Stalled.True():
		return "is Stalled (" + text.Name(rel.Status.Stalled.Reason) + ")", true
	case assess.OutOfRetries(obj, rel):
		return "is out of retries", true
	case rel.Status.Ready.FalseBecause(release.ReasonValuesError) || rel.StaleFailure():
		return progress(rel), true
	}
	return "", false
}

func progress(rel *release.Release) string {
	ready := rel.Status.Ready
	switch {
	case rel.Phase() == release.AtGate:
		return "waits at its gate"
	case ready.True():
		return fmt.Sprintf("shows Ready for an older generation (%d, now %d)", rel.Status.ObservedGeneration, rel.Generation)
	case ready.Status == "":
		return "has not been reconciled"
	default:
		return "is not Ready (" + text.Name(ready.Reason) + ")"
	}
}

// addStaleWait reports a release that says it waits, though every dependency is Ready.
func addStaleWait(s *subject) {
	f := Finding{
		Code: DependencyNotReady, Summary: "says that it waits, but its dependencies are Ready already",
		Detail:   "The message is stale. Flux looks again every 30 seconds by default; a request ends the wait.",
		Commands: []string{s.reconcile()},
	}
	since := s.Rel.Status.Ready.Since
	if s.Rel.Gated { // it may have waited at its gate until the last edit
		since = memory.Latest(since, s.EditedAt())
	}
	for _, key := range s.Rel.DependsOn {
		if hasReadyExpr(s.Object, key) {
			f.Summary = fmt.Sprintf("waits for %s, which is Ready, but may not satisfy readyExpr", release.NameOf(key))
			f.Detail, f.Commands = "Check the expression in dependsOn against both releases.", nil
		}
		since = memory.Latest(since, s.cluster.Release(key).Release.Status.Ready.Since)
	}
	f.Stuck = s.longerThan(since, patience)
	s.add(f)
}

func isReady(s *subject, key release.Key) bool {
	rel := s.cluster.Release(key).Release
	return rel != nil && rel.Ready()
}

// namedDependency returns the dependency that Flux's message is about.
func namedDependency(s *subject) (release.Key, bool) {
	for _, key := range s.Rel.DependsOn {
		if strings.Contains(s.Ready().Message, "'"+key.String()+"'") {
			return key, true
		}
	}
	return release.Key{}, false
}

func hasReadyExpr(obj *release.HelmRelease, key release.Key) bool {
	for _, dep := range obj.Spec.DependsOn {
		if dep.ReadyExpr != "" && dep.Name == key.Name && cmp.Or(dep.Namespace, obj.Metadata.Namespace) == key.Namespace {
			return true
		}
	}
	return false
}

// chain spells the path, without the middle of a long one.
func (w *walk) chain() string {
	const ends = 4
	names := make([]string, len(w.path))
	for i, key := range w.path {
		names[i] = release.NameOf(key)
	}
	if skipped := len(names) - 2*ends; skipped > 1 {
		names = slices.Replace(names, ends, ends+skipped, fmt.Sprintf("(%d more)", skipped))
	}
	return strings.Join(names, " -> ")
}
