package rollout

import (
	"fmt"
	"testing"

	"github.com/values-watcher/values-watcher/internal/flux/release"
)

func key(i int) release.Key { return release.Key{Namespace: "apps", Name: fmt.Sprintf("app%04d", i)} }

func needsNobody(release.Key) bool { return false }

func pendingGroup(members int) *Group {
	g := NewGroup()
	for i := range members {
		g.Set(Member{Key: key(i), Wave: 1, Pending: true})
	}
	return g
}

func mayGo(g *Group, parallel int) (names string) {
	for i := range g.Size() {
		if m, _ := g.Member(key(i)); m.Pending && !m.UnderWay {
			if _, blocked := g.Blocker(key(i), parallel, needsNobody); !blocked {
				names += fmt.Sprint(i)
			}
		}
	}
	return names
}

func TestOnlyAMemberThatWasLetGoSinceTheLastEditOpensTheWay(t *testing.T) {
	done := Member{Key: key(0), Wave: 1, Ready: true}
	for name, c := range map[string]struct {
		then func(*Group)
		want string
	}{
		"at first":                     {func(*Group) {}, "0"},
		"reserved, and not yet sent":   {func(g *Group) { g.Reserve(key(0)) }, ""},
		"come through":                 {func(g *Group) { g.Reserve(key(0)); g.Set(done) }, "123"},
		"done without us":              {func(g *Group) { g.Set(done) }, "1"},
		"done, and not Ready":          {func(g *Group) { g.Reserve(key(0)); g.Set(Member{Key: key(0), Wave: 1}) }, "1"},
		"soaking":                      {func(g *Group) { g.Reserve(key(0)); g.Set(Member{Key: key(0), Wave: 1, Ready: true, Soaking: true}) }, ""},
		"come through, with one taken": {func(g *Group) { g.Reserve(key(0)); g.Set(done); g.Reserve(key(1)) }, "23"},
		"come through an older change": {func(g *Group) {
			g.Reserve(key(0))
			g.Set(Member{Key: key(4), Wave: 1, Pending: true, Edits: 1})
			g.Set(done)
		}, "1"},
	} {
		g := pendingGroup(5)
		if c.then(g); mayGo(g, 3) != c.want {
			t.Errorf("%s: %q may go, want %q", name, mayGo(g, 3), c.want)
		}
	}
}

func TestEachNamespaceCanHaveGroupsOfItsOwn(t *testing.T) {
	rel := &release.Release{Key: key(0), Policy: release.Policy{Rollout: &release.Rollout{Group: "shop"}}}
	for perNamespace, want := range map[bool]string{false: "shop", true: "apps/shop"} {
		if id, member := IDOf(rel, perNamespace); !member || id.String() != want {
			t.Errorf("got %s, want %s", id, want)
		}
	}
}

// BenchmarkDecision is one member's update and the question of its turn.
func BenchmarkDecision(b *testing.B) {
	for _, members := range []int{10, 1000, 10000} {
		b.Run(fmt.Sprint(members), func(b *testing.B) {
			g, i := pendingGroup(members), 0
			last := key(members - 1)
			for b.Loop() {
				i++
				g.Set(Member{Key: last, Wave: 1, Pending: true, Ready: i%2 == 0})
				g.Blocker(last, 4, needsNobody)
			}
		})
	}
}
