package plan

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/values-watcher/values-watcher/internal/decide/change"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// test/checker explores how a group moves on. These tests have what its model lacks.

var now = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func keyOf(name string) release.Key { return release.Key{Namespace: "apps", Name: name} }

func leaf(path string, value change.Leaf) change.Set { return change.Set{change.PathOf(path) | value} }

// asking returns a member that is ready to get a change.
func asking(name string, wave int32, pending change.Set, edits ...func(*Member)) *Member {
	m := &Member{Key: keyOf(name), Wave: wave, Chart: "web", Pending: pending, Asks: true, InLine: true, History: change.History{Ran: change.Set{}}}
	for _, edit := range edits {
		edit(m)
	}
	return m
}

func groupOf(needs map[string]string, members ...*Member) Group {
	return Group{
		Members: members, Parallel: 2, QuietWait: time.Minute, RevisionWait: time.Minute, Started: now.Add(-time.Hour),
		HasLeft: func(release.Key) bool { return false },
		Lacks: func(_, other release.Key) (gitops.Awaited, bool) {
			return gitops.Awaited{On: Ref(other)}, other.Name == "lagging"
		},
		Needs: func(ref gitops.Ref) (refs []gitops.Ref) {
			for name := range strings.FieldsSeq(needs[ref.Key.Name]) {
				refs = append(refs, Ref(keyOf(name)))
			}
			return refs
		},
	}
}

func verdicts(p Plan) string {
	var all []string
	for _, v := range p.Verdicts {
		words := []string{"idles", "halted by", "follows", "awaits quiet of", "awaits commit at", "awaits a place"}[v.Reason]
		if v.Go {
			words = "goes"
		}
		all = append(all, strings.TrimSpace(fmt.Sprint(v.Key.Name, " ", words, " ", v.On.Key.Name, map[bool]string{true: ", stuck"}[v.Stuck])))
	}
	return strings.Join(all, "; ")
}

func TestWhoGoes(t *testing.T) {
	image, other := leaf("image", 1), leaf("image", 2)
	chart, otherChart := leaf(change.ChartVersionPath, 1), leaf(change.ChartVersionPath, 2)
	idle, busy := func(m *Member) { m.Asks = false }, func(m *Member) { m.UnderWay = true }
	stoppedOn := func(leaves change.Set) func(*Member) {
		return func(m *Member) { m.History.Take(change.Next{Leaves: leaves}, now) }
	}
	for name, c := range map[string]struct {
		group Group
		want  string
	}{
		"the same chart in another version": {groupOf(nil, asking("a", 0, chart), asking("b", 1, otherChart)), "a goes; b follows a"},
		"another chart":                     {groupOf(nil, asking("a", 0, chart), asking("b", 1, otherChart, func(m *Member) { m.Chart = "db" })), "a goes; b goes"},
		"one path in another chart":         {groupOf(nil, asking("a", 0, image), asking("b", 1, other, func(m *Member) { m.Chart = "db" })), "a goes; b follows a"},
		"a dependency through an outsider": {
			groupOf(map[string]string{"a": "x", "x": "c"}, asking("a", 0, image, idle), asking("b", 1, image), asking("c", 2, image)), "c goes; a follows c; b follows c",
		},
		"members that depend on each other": {groupOf(map[string]string{"a": "b", "b": "a"}, asking("a", 0, image), asking("b", 0, image)), "b goes; a follows b"},
		"more changes than places": {
			groupOf(nil, asking("a", 0, leaf("a", 1)), asking("b", 0, leaf("b", 1)), asking("c", 0, leaf("c", 1), func(m *Member) { m.Broken = true })),
			"a goes; b awaits a place; c goes",
		},
		"more are under way than may be, and each has a further change": {
			groupOf(nil, asking("a", 0, leaf("a", 1), busy), asking("b", 0, leaf("b", 1), busy), asking("c", 0, leaf("c", 1), busy)), "a goes; b goes; c awaits a place",
		},
		"a later wave's trial needs its next change to go on": {
			groupOf(nil, asking("a", 0, image.Union(chart)), asking("b", 1, chart, stoppedOn(image))), "a follows b; b goes",
		},
		"each has stopped on what the other is to get": {
			groupOf(nil, asking("a", 0, image, stoppedOn(chart)), asking("b", 0, chart, stoppedOn(image))), "a follows b, stuck; b follows a, stuck",
		},
		"a later wave that is to try its failed change again is stuck": {
			groupOf(nil, asking("a", 0, nil, idle, stoppedOn(other), func(m *Member) { m.Obstacle = "is suspended" }), asking("b", 1, image),
				asking("c", 2, image, func(m *Member) {
					m.OnItsWay, m.History.Bars = true, []change.Bar{{Leaves: image, End: change.Failed, Until: now.Add(time.Hour)}}
				})),
			"a idles; b follows c, stuck; c follows a, stuck",
		},
		"an earlier member is being edited": {
			groupOf(nil, asking("a", 0, nil, idle, func(m *Member) { m.UnsettledSince = now }), asking("b", 1, image)), "a idles; b awaits quiet of a",
		},
		"an earlier member lacks the commit": {
			groupOf(nil, asking("lagging", 0, nil, idle), asking("b", 1, image, func(m *Member) { m.Commits = "1" })), "lagging idles; b awaits commit at lagging",
		},
		"a later member is yet to be read": {groupOf(nil, asking("a", 0, image), asking("b", 1, nil, idle, func(m *Member) { m.Unread = true })), "a awaits quiet of b; b idles"},
		"an earlier wave cannot get on": {
			groupOf(nil, asking("a", 0, image, idle, func(m *Member) { m.Obstacle = "waits for a chart" }), asking("b", 1, other), asking("c", 2, other)),
			"a idles; b follows a, stuck; c follows a, stuck",
		},
		"an earlier wave never rests at that path": {
			groupOf(nil, asking("a", 0, image, idle, func(m *Member) { m.Restless = true }), asking("b", 1, other)), "a idles; b follows a, stuck",
		},
	} {
		if got := verdicts(Decide(Record{}, c.group, now)); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

// storedRecord has every field. Every later release must open it whole.
const storedRecord = "56zUtreCSBr4FRYYRtuucM8t219cKVXDVB+8SVFQ/PpYYG0rURMRBSd5CJ1NOtlntJsxfwyMVWr6/ltxSUR+8b+sHagPEC+9LUNDyJbOLJSXGtQwwLcwjTsZ" +
	"dUBSM7zF7E4yoabVaEDALCVLqFZ3WbfQttZlj+Vfl78cDtKPbHKBAD3N6Lr+xcqlM7IuBu8/02evEdemNfSXSsrHW//S6IFlikTJZyU2Ug0jtNgKJ8mbMhZN" +
	"eYS7bPu8LIL2b68jgnXJby33DRK3vl4KVv4"

func TestStoredRecordOpensWhole(t *testing.T) {
	bar := change.Bar{By: keyOf("a"), Wave: 1, Chart: "web", Leaves: change.Set{1}, End: change.Failed, Until: now, Revert: true, Leads: true}
	want := Record{
		At: now, Turns: []Turn{{bar, now}}, Bars: []change.Bar{bar}, Trials: []change.Bar{bar}, Proofs: []Proof{{keyOf("c"), change.Set{3}}},
	}
	var got Record
	if opened := (change.SealingKey{1}).Open("apps/shop", storedRecord, &got); !opened || !cmp.Equal(want, got) {
		t.Errorf("opened %t (-want +got):\n%s\nit is now sealed as %s", opened, cmp.Diff(want, got), change.SealingKey{1}.Seal("apps/shop", want))
	}
}

func BenchmarkDecide(b *testing.B) {
	for _, size := range []int{100, 1000, 10000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			g := groupOf(nil)
			for i := range size { // each has its own value, and all are tied to the first wave
				g.Members = append(g.Members, asking(fmt.Sprint("app", i), int32(i%3), leaf("image", change.Leaf(i+1))))
			}
			for b.Loop() {
				Decide(Record{}, g, now)
			}
		})
	}
}
