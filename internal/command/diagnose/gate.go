package diagnose

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// handover is how long a lease may have lapsed while one replica takes over from another.
const handover = 10 * time.Second

// Lease is the lease of one watcher, or of one shard.
type Lease struct {
	Key release.Key
	// Until is when it runs out, or was given up.
	Until time.Time
}

// whileHeld returns a sentence on what the release's status says meanwhile.
func whileHeld(s *subject) string {
	switch {
	case s.Rel.SpecHeld():
		return "The edited spec is not deployed, so whatever waits for this release waits too."
	case s.Rel.Phase() == release.AtGate:
		return "Flux says Reconciling meanwhile, but the gate lets it run nothing."
	}
	return "Its gate is closed, and the release runs on as it is."
}

// checkEnforced reports a group, a window or a freeze that Flux can go past.
func checkEnforced(s *subject) {
	settings := strings.Join(stagedBy(s), " and ")
	switch {
	case settings == "" || !s.Watched():
	case s.Rel.GateUnknown:
		s.skip("whether a gate enforces " + settings + ": its policy could not be read, and the watcher has left no note")
	case !s.Rel.Gated:
		s.add(Finding{
			Code: NoGate, Summary: "not enforced: " + settings + ". With no gate, Flux's own interval" + s.interval() + " can apply a change too early",
			Detail: "No gate's policy covers this release. The default install has one from Kubernetes 1.30 and Flux 2.2.",
		})
	case s.Bypassed:
		s.add(Finding{
			Code: NoGate, Summary: "the gate does not hold: Flux has made an attempt that had no pass, whatever " + settings + " may say",
			Detail: "The gate rests on the order of helm-controller's writes. Check that your version is among those that the manual names.",
		})
	case s.Rel.HasParentChart:
		labels := s.Object.Metadata.Labels
		parent := release.Key{Namespace: labels[release.ParentNamespaceLabel], Name: labels[release.ParentNameLabel]}
		s.add(Finding{
			Code: PartialGate, Summary: "its spec is not held, since the chart of " + release.NameOf(parent) + " writes it. Stage that release too",
			Detail: "The parent's upgrade waits for this release, and would time out. So a new spec goes at once with all that is in the sources, whatever " +
				settings + " may say. Give the parent the group, window or freeze.",
		})
	}
}

// checkGate reports a change at the gate that no hold accounts for.
func checkGate(s *subject) {
	if !s.LacksPass() || s.Wait != nil || s.Rel.Suspended {
		return
	}
	gate := "its gate is closed"
	switch {
	case s.Rel.Restored():
		gate += ", since it has been restored without its status"
	case s.Rel.SpecHeld():
		gate += fmt.Sprintf(" for its edited spec (generation %d)", s.Rel.Generation)
	case s.Facts.NewChart:
		gate += " for its new chart"
	}
	f := Finding{Code: Held, Summary: gate + ", and nothing is known to hold it", Detail: whileHeld(s)}
	switch {
	case s.Facts.Unread || s.Rel.NamespaceUnread() != nil:
		f.Summary, f.Detail = gate, f.Detail+" What holds it depends on something that could not be read."
	case s.found(SourceMissing, ValuesInvalid):
		f.Summary = gate + " until its values can be read"
	default:
		f.Detail += " A running watcher gives it a pass within seconds, or notes what holds it. If none is running, the command gives the pass; Flux then applies the current spec, chart and values."
		f.Commands = []string{openGate(s)}
	}
	s.add(f)
}

// openGate returns the command that lets the present change go with no watcher.
func openGate(s *subject) string {
	return s.CommandOn("kubectl annotate helmrelease", s.Rel.Key, "--overwrite", release.HeldAnnotation+"-",
		release.PassAnnotation+"="+s.Rel.OpenPass().String(), release.RequestedAt+"="+s.Now.UTC().Format(time.RFC3339Nano))
}

// checkLease reports a change that waits, and that no watcher is there to let go.
func checkLease(s *subject) {
	atGate := s.LacksPass() || s.Rel.Held
	heldByWatcher := s.Wait != nil && (s.Rel.Staged() || !s.Wait.Hold.Row().Shown) // only a watcher takes its note back
	waits := atGate || heldByWatcher
	if !waits || s.Rel.Suspended {
		return
	}
	lapsed, notChecked := LapsedLease(s.Rel, s.cluster, s.Now)
	if notChecked != "" {
		s.skip(notChecked)
	}
	if lapsed == nil {
		return
	}
	f := Finding{
		Code: WatcherDown, Stuck: s.LacksPass() && s.longerThan(lapsed.Until, handover),
		Summary: "no watcher is running, so its change waits: the lease " + release.NameOf(lapsed.Key) + " lapsed " + text.Age(lapsed.Until, s.Now) + " ago",
		Detail:  "No hold ends until it is back.",
	}
	if s.LacksPass() {
		f.Detail += " The command gives a pass without it. Flux then applies the current spec, chart and values, whatever they were held for."
		f.Commands = []string{openGate(s)}
		for i := range s.findings { // one command is enough, and approve needs the watcher
			if s.findings[i].Code == Held {
				s.findings[i].Commands = []string{}
			}
		}
	}
	s.add(f)
}

// LapsedLease returns the lease of a release's watcher, if that is known to have lapsed. The note says what could not be checked, or is "".
func LapsedLease(rel *release.Release, cluster Cluster, now time.Time) (_ *Lease, note string) {
	const question = "whether a watcher is running"
	own := release.Key{Namespace: "flux-system"}
	ownIsKnown := rel.Scope != nil && !rel.Scope.Initial
	if ownIsKnown {
		own = rel.Scope.Lease
	}
	leases, err := cluster.Leases(own.Namespace)
	leases = slices.DeleteFunc(slices.Clone(leases), func(l Lease) bool { return ownIsKnown && l.Key != own })
	lapsed := slices.DeleteFunc(slices.Clone(leases), func(l Lease) bool { return l.Until.After(now) })
	switch {
	case len(leases) == 0 && err != nil:
		return nil, question + ": its lease: " + text.WhyUnread(err)
	case len(leases) == 0:
		return nil, question + ": there is no lease, as when it runs without leader election"
	case len(lapsed) == len(leases):
		return new(slices.MaxFunc(lapsed, func(a, b Lease) int { return a.Until.Compare(b.Until) })), ""
	case len(lapsed) > 0:
		return nil, "which watcher has this release: the lease " + release.NameOf(lapsed[0].Key) + " has lapsed, and another has not"
	}
	return nil, ""
}
