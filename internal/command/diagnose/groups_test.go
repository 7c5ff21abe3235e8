package diagnose

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide/change"
	"github.com/values-watcher/values-watcher/internal/decide/schedule"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

const inGroup = `metadata: {annotations: {valueswatcher.dev/rollout: shop, valueswatcher.dev/soak: 10m}}`

var (
	imageLeaf, tokenLeaf = change.PathOf("image") + 1, change.PathOf("token") + 1
	newImage, newToken   = change.NewSet(imageLeaf), change.NewSet(tokenLeaf)
)

func namesOfLeaves(leaves change.Set, _ release.Key) (names []string) {
	for _, l := range leaves {
		names = append(names, map[change.Leaf]string{imageLeaf: "image", tokenLeaf: "token"}[l])
	}
	slices.Sort(names)
	return names
}

func TestAGroupsChangesSayWhatEachMemberHasMadeOfThem(t *testing.T) {
	member := func(name string, record change.Record, pending change.Set, patches ...string) MemberFacts {
		obj := scene{patches: append(patches, inGroup)}.object(t, name)
		return MemberFacts{Member: schedule.Member{Key: obj.Key(), Record: record, Pending: pending}, Object: obj, Release: obj.Release()}
	}
	both, soaking := newImage.Union(newToken), change.Record{Trials: []change.Trial{{Leaves: newImage, Since: now}}}
	waiter := member("b", change.Record{}, newImage)
	halted := member("b", change.Record{}, both)
	halted.Wait, halted.BarredBy = &schedule.Wait{Hold: schedule.Halted, For: "a"}, []change.Bar{{Leaves: newImage}}
	for want, members := range map[string][]MemberFacts{
		"":                                    {member("a", change.Record{Given: both, Proved: both}, nil)},
		"image: soaking until 12:10, waiting": {member("a", soaking, nil), waiter},
		"image: soaking until 12:10 time only, waiting": {member("a", soaking, nil, `spec: {kubeConfig: {secretRef: {name: far}}}`), waiter},
		"image: proved time only, waiting":              {member("a", change.Record{Given: both, Proved: both, TimeOnly: true}, nil), waiter},
		"image: running, waiting":                       {member("a", change.Record{Given: newImage}, nil), waiter},
		"image: superseded, waiting":                    {member("a", change.Record{Dropped: []change.Bar{{Leaves: newImage}}}, nil), waiter},
		"image token: waiting":                          {member("a", change.Record{Given: newToken}, nil), member("b", change.Record{}, both)},
		"halted image: failed, waiting; token: waiting": {member("a", change.Record{Trials: []change.Trial{{Leaves: newImage, Failed: true}}}, nil), halted},
	} {
		var changes []string
		for _, c := range DescribeGroup(release.GroupID{Name: "shop"}, members, namesOfLeaves, Options{}).Changes {
			var steps []string
			for _, step := range c.Steps {
				said := string(step.State)
				if step.Until != nil {
					said += " until " + step.Until.Format("15:04")
				}
				steps = append(steps, said+map[bool]string{true: " time only"}[step.TimeOnly])
			}
			changes = append(changes, map[bool]string{true: "halted "}[c.Halted]+strings.Join(c.Paths, " ")+": "+strings.Join(steps, ", "))
		}
		if got := strings.Join(changes, "; "); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	other := member("b", change.Record{Given: both}, nil)
	for _, found := range []change.Trial{{Leaves: both, Since: now, NoProof: true}, {Leaves: both, Failed: true, NoProof: true}} {
		members := []MemberFacts{member("a", change.Record{Given: both, Trials: []change.Trial{found}}, nil), other}
		if changes := DescribeGroup(release.GroupID{Name: "shop"}, members, namesOfLeaves, Options{}).Changes; len(changes) > 0 {
			t.Errorf("what the members were found running is shown as %+v", changes)
		}
	}
}

func TestAFailureIsNotBlamedOnPathsThatWereNotSeenToChange(t *testing.T) {
	obj, both := scene{patches: list(inGroup)}.object(t, "a"), newImage.Union(newToken)
	for _, c := range []struct {
		failedWith change.Set
		inDoubt    bool
	}{{both, true}, {newImage, false}} {
		record := change.Record{Given: both, Trials: []change.Trial{{Leaves: c.failedWith, Failed: true}}}
		members := []MemberFacts{{Member: schedule.Member{Key: obj.Key(), Record: record}, Object: obj, Release: obj.Release()}}
		step := DescribeGroup(release.GroupID{Name: "shop"}, members, namesOfLeaves, Options{}).Changes[0].Steps[0]
		if step.State != StepFailed || strings.Contains(step.Message, "may not have changed") != c.inDoubt {
			t.Errorf("failed with %d of its 2 paths: %+v", len(c.failedWith), step)
		}
	}
}

// holding is a scheduler that has every trigger wait.
type holding schedule.Wait

func (h holding) Admit(*schedule.Trigger) *schedule.Wait { return new(schedule.Wait(h)) }

func (holding) Contradiction(*release.Release) string { return "" }

func TestEveryHoldIsExplainedInTheWatchersOwnWords(t *testing.T) {
	stories := map[string]story{}
	for _, hold := range schedule.Holds() {
		row, wait := hold.Row(), holding{Hold: hold, For: "the cows to come home"}
		s := story{scene: scene{data: map[string]string{"cfg": "a: 2"}, cluster: Cluster{Peers: wait}}, codes: "Held ValuesNotApplied", says: list(wait.For, row.Why)}
		if row.Private { // the scheduler of a command cannot find it
			s.cluster.Peers, s.patches = holding{For: "something else"}, list(withState(release.State{Wait: release.Wait{Hold: string(hold), For: wait.For}}))
		}
		if approve := "values-watcher approve web -n apps"; row.Approvable() {
			s.says = append(s.says, approve)
		} else {
			s.never = list(approve)
		}
		stories[string(hold)] = s
	}
	tell(t, stories)
}

func withState(state release.State) string {
	return fmt.Sprintf("metadata: {annotations: {%s: %q}}", release.StateAnnotation, state.Encode())
}

func TestAMemberThatHasFailedItsSoakIsStuckThoughReady(t *testing.T) {
	s := scene{patches: list(inGroup)}
	obj, view, _, _ := s.stage(t)
	given := change.Of(obj.Release(), view.With(source.Values), values.Limit)
	s.patches = append(s.patches, withState(release.State{Changes: change.KeyOf(view).Seal(&change.Record{
		Given: given, Generation: 2, Digest: values.TagOf(obj.Status.LastAttemptedConfigDigest),
		Trials: []change.Trial{{Leaves: given, Failed: true}}, Crash: change.Crash{Revision: 1, Cause: "pod web-1 keeps crashing"},
	})}))
	tell(t, map[string]story{"crashed": {scene: s, codes: "SoakFailed! NoGate", says: list("pod web-1 keeps crashing")}})
	if arrival := Arrive(s.stage(t)); arrival.State != Failed || !strings.Contains(arrival.Message, "keeps crashing") {
		t.Errorf("wait says %+v", arrival)
	}
}

// BenchmarkDescribeGroup has a thousand members, each with a change in common and one of its own.
func BenchmarkDescribeGroup(b *testing.B) {
	members := make([]MemberFacts, 1000)
	for i := range members {
		own := change.NewSet(imageLeaf, change.PathOf(fmt.Sprint(i))+1)
		obj := &release.Object{}
		members[i] = MemberFacts{Member: schedule.Member{Pending: own}, Object: obj, Release: obj.Release(), Wait: &schedule.Wait{Until: time.Now()}}
	}
	for b.Loop() {
		DescribeGroup(release.GroupID{Name: "shop"}, members, namesOfLeaves, Options{})
	}
}
