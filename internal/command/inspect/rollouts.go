package inspect

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/values-watcher/values-watcher/internal/command/diagnose"
	"github.com/values-watcher/values-watcher/internal/command/preview"
	"github.com/values-watcher/values-watcher/internal/decide/change"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// maxStorageReads bounds how many releases' revisions are read to name paths that are no longer in the values.
const maxStorageReads = 8

// Rollouts is the groups, sorted by namespace and name. Its JSON is a promised interface.
type Rollouts struct {
	Groups     []diagnose.Group `json:"groups"`
	NotChecked []string         `json:"notChecked"`
}

// Rollouts reports on each group that has a member in a namespace, or in any for "".
func (in *Inspector) Rollouts(ctx context.Context, namespace string) (Rollouts, error) {
	objects, err := in.choose(ctx, Selection{Namespace: namespace})
	if err != nil {
		return Rollouts{}, err
	}
	r := Rollouts{Groups: []diagnose.Group{}, NotChecked: []string{}}
	someMember := map[release.GroupID]release.Key{}
	objects = slices.DeleteFunc(objects, func(obj *release.Object) bool {
		rel := obj.Release()
		id, member := rel.Group(in.options.NoCrossNamespaceRefs)
		watched := rel.Policy.Watched(in.options.WatchAllReleases) && !rel.Deleting
		if member && watched {
			someMember[id] = rel.Key
		}
		r.NotChecked = append(r.NotChecked, membershipNotes(rel, watched)...)
		return !member || !watched
	})
	sources := readSources(ctx, in.client, objects)
	p := in.newPeers(ctx, sources, &diagnose.Cluster{Releases: in.dependencies(ctx, objects), Now: time.Now()})
	p.list(namespace, objects)
	namer := &pathNamer{peers: p, names: preview.PathNames{}, substitutions: in.newSubstitutions(ctx)}
	byName := func(a, b release.GroupID) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	}
	for _, id := range slices.SortedFunc(maps.Keys(someMember), byName) {
		members := p.memberFacts(id, someMember[id])
		for i := range members {
			r.NotChecked = append(r.NotChecked, memberNotes(&members[i])...)
		}
		r.Groups = append(r.Groups, diagnose.DescribeGroup(id, members, namer.name, in.options))
	}
	for _, what := range p.unread {
		r.NotChecked = append(r.NotChecked, what+": it could not be read")
	}
	slices.Sort(r.NotChecked)
	r.NotChecked = slices.Compact(r.NotChecked)
	return r, ctx.Err()
}

// membershipNotes says what is in doubt about a release that names a group.
func membershipNotes(rel *release.Release, watched bool) (notes []string) {
	if rel.Policy.Rollout == nil || rel.Deleting {
		return nil
	}
	if err := rel.NamespaceUnread(); err != nil {
		notes = append(notes, text.Line("whether the Namespace "+rel.Key.Namespace+" opts its releases in, shares its groups, or has a window or a freeze: "+diagnose.WhyUnread(err)))
	}
	switch name := text.Name(rel.Key.String()); {
	case rel.Policy.Rollout.Group == "":
		notes = append(notes, name+": the name of its group cannot be read")
	case !watched && !rel.WatchUnknown():
		notes = append(notes, name+": it names a group, but is not watched, and so is no member")
	}
	return notes
}

func memberNotes(m *diagnose.MemberFacts) (notes []string) {
	for _, r := range m.Sources {
		if m.Unknown && r.Err != nil {
			notes = append(notes, text.Line("the changes of the members that read "+diagnose.UnreadNote(r)))
		}
	}
	if m.Release.GateUnknown {
		notes = append(notes, "whether "+text.Name(m.Key.String())+" has a gate: its policy could not be read")
	}
	if m.Record.Given == nil && len(m.Pending) > 0 && !m.Release.NeverAttempted() {
		notes = append(notes, "which paths are new to "+text.Name(m.Key.String())+": the watcher has no record of what it ran")
	}
	return notes
}

// memberFacts returns the members of a group in the order of their turns, given one of them.
func (p *peers) memberFacts(id release.GroupID, one release.Key) (members []diagnose.MemberFacts) {
	p.loadGroup(id)
	for _, m := range p.scheduler.GroupOf(one).Members() {
		a := p.assessed[m.Key]
		members = append(members, diagnose.MemberFacts{
			Member: m, Object: p.objects[m.Key], Release: p.releases[m.Key], Sources: p.sources.View(m.Key).WithoutContent(),
			Wait: cmp.Or(a.noted, p.scheduler.WaitOf(m.Key)), Unknown: a.unknown,
			BarredBy: p.scheduler.BarsOn(m.Key, a.member.Record.BarredBy, p.cluster.Now),
		})
	}
	return members
}

// pathNamer learns the paths of leaves from the members that have them, and merges no more values than it needs to.
type pathNamer struct {
	*peers
	names         preview.PathNames
	substitutions *substitutions
	storageReads  int
}

func (n *pathNamer) name(leaves change.Set, of release.Key) []string {
	lacksSome := func() bool { return len(leaves.Where(n.names.Knows)) < len(leaves) }
	if !lacksSome() {
		return n.names.Of(leaves)
	}
	now := n.in.whole(n.ctx, n.objects[of], n.sources, n.sources.View(of))
	now.Substituted = n.substitutions.into(now.Object, now.Sources)
	n.names.AddWholes(now)
	if n.names.AddValues(now); lacksSome() && n.storageReads < maxStorageReads {
		n.storageReads++
		stored, _ := n.in.revisions(n.ctx, now.Object) // what stays without a name is counted
		n.names.AddStored(now, stored)
	}
	return n.names.Of(leaves)
}
