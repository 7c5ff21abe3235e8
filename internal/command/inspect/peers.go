package inspect

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/values-watcher/values-watcher/index"
	"github.com/values-watcher/values-watcher/internal/command/diagnose"
	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/decide/schedule"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// peers runs the watcher's own scheduler on what it reads. It reads each object when that
// is first asked for, and once, so a release that has no trigger pending costs no request.
type peers struct {
	ctx     context.Context
	in      *Inspector
	cluster *diagnose.Cluster

	mu        sync.Mutex
	scheduler *schedule.Scheduler
	sources   *index.Index
	objects   map[release.Key]*release.Object
	releases  map[release.Key]*release.Release
	assessed  map[release.Key]*assessment
	git       map[gitops.Ref]*gitops.Entry
	groups    map[release.GroupID]bool
	// listed holds the members of all groups in a namespace, or under "" in all.
	listed map[string][]release.Key
	// everywhere means that the list under "" is complete.
	everywhere bool
	// unread says what could not be read.
	unread []string
}

// assessment is what the scheduler needs of a diagnose.Assessment, which keeps the release's values alive.
type assessment struct {
	standing decide.Standing
	member   schedule.Member
	trigger  *schedule.Trigger // nil if none is called for
	// noted is a wait that only the watcher knows of, or nil. Unknown means that a source could not be read.
	noted   *schedule.Wait
	unknown bool
}

func (in *Inspector) newPeers(ctx context.Context, sources *index.Index, cluster *diagnose.Cluster) *peers {
	p := &peers{
		ctx: ctx, in: in, cluster: cluster, sources: sources,
		objects: map[release.Key]*release.Object{}, releases: map[release.Key]*release.Release{}, assessed: map[release.Key]*assessment{},
		git: map[gitops.Ref]*gitops.Entry{}, groups: map[release.GroupID]bool{}, listed: map[string][]release.Key{},
	}
	p.scheduler = schedule.New(&in.options.Settings, lockedPeers{p}, func(release.Key) {})
	for key, found := range cluster.Releases {
		p.objects[key], p.releases[key] = found.Object, found.Release
	}
	return p
}

// Admit implements diagnose.Peers.
func (p *peers) Admit(t *schedule.Trigger) *schedule.Wait {
	p.mu.Lock()
	defer p.mu.Unlock()
	if id, member := t.Release.Group(p.in.options.NoCrossNamespaceRefs); member {
		p.loadGroup(id)
	}
	return p.scheduler.Admit(t).Wait
}

// Contradiction implements diagnose.Peers.
func (p *peers) Contradiction(rel *release.Release) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return schedule.Contradiction(rel, lockedPeers{p}.Release, p.in.options.NoCrossNamespaceRefs)
}

// loadGroup shows the scheduler a whole group, and then the triggers of its members.
func (p *peers) loadGroup(id release.GroupID) {
	if p.groups[id] {
		return
	}
	p.groups[id] = true
	var members []release.Key
	var listed []*release.Object // those that lack their charts
	for _, key := range p.members(id.Namespace) {
		if theirs, _ := p.releases[key].Group(p.in.options.NoCrossNamespaceRefs); theirs != id {
			continue
		}
		if members = append(members, key); p.releases[key].Gated && p.releases[key].Artifact == nil {
			listed = append(listed, p.objects[key])
		}
	}
	for _, obj := range p.in.gates.withCharts(listed) {
		p.objects[obj.Key()], p.releases[obj.Key()] = obj, obj.Release()
	}
	var waiting []*assessment
	for _, key := range members {
		if a := p.assess(key); a.standing.Watched {
			if p.scheduler.SetMember(id, a.member); a.trigger != nil {
				waiting = append(waiting, a)
			}
		}
	}
	for range 2 { // a wait can depend on those of the others
		for _, a := range waiting {
			p.scheduler.Admit(a.trigger)
		}
	}
}

func (p *peers) release(key release.Key) *release.Release {
	if _, known := p.releases[key]; !known {
		found := p.in.get(p.ctx, key)
		p.noteUnread(release.Kind, key, found.Err)
		p.objects[key], p.releases[key] = found.Object, found.Release
	}
	return p.releases[key]
}

func (p *peers) assess(key release.Key) *assessment {
	if a := p.assessed[key]; a != nil {
		return a
	}
	a, rel, settings := &assessment{}, p.release(key), &p.in.options.Settings
	if p.assessed[key] = a; rel == nil || !rel.Policy.Watched(settings.WatchAllReleases) {
		return a
	}
	for _, id := range p.sources.Track(key, rel.Uses()) {
		_, _, err := p.sources.Read(p.ctx, id)
		p.noteUnread(id.Kind, release.Key{Namespace: id.Namespace, Name: id.Name}, err)
	}
	side := p.in.whole(p.ctx, p.objects[key], p.sources, p.sources.View(key))
	whole := diagnose.Assess(side.Object.Release(), side.Sources, settings, p.cluster.Now)
	a.noted, a.unknown = whole.NotedWait(p.cluster.Now), whole.Facts.Unread
	if a.standing, a.member, a.trigger = whole.Standing, whole.Member, whole.Trigger; a.unknown {
		// One whose sources this user may not read is not known to be ahead of anybody.
		a.standing.Progress, a.member.Standing.Progress, a.member.Unread = decide.Ignored, decide.Ignored, false
	}
	whole.Facts.Release, whole.Facts.Sources = rel, whole.Facts.Sources.WithoutContent()
	return a
}

// members lists the members of all groups in a namespace, or in any for "". A user who may not list them all gets those in the namespaces at hand.
func (p *peers) members(namespace string) []release.Key {
	if members, known := p.listed[namespace]; known {
		return members
	}
	if p.everywhere {
		return p.listed[""]
	}
	scope := namespace
	if p.cluster.Around != nil { // the findings list them all anyway
		scope = ""
	}
	objects, err := p.in.list(p.ctx, scope, "")
	if err != nil && scope != namespace {
		scope = namespace
		objects, err = p.in.list(p.ctx, scope, "")
	}
	if err == nil {
		p.list(scope, objects)
		return p.listed[scope]
	}
	p.unread = append(p.unread, "every HelmRelease that may be in its rollout")
	for _, own := range p.namespaces() {
		more, _ := p.in.list(p.ctx, own, "") // that has just been noted
		objects = append(objects, more...)
	}
	p.listed[namespace] = p.keepMembers(objects)
	return p.listed[namespace]
}

// list takes a complete list of the members in a namespace, or in all for "".
func (p *peers) list(namespace string, objects []*release.Object) {
	p.listed[namespace], p.everywhere = p.keepMembers(objects), p.everywhere || namespace == ""
}

func (p *peers) keepMembers(objects []*release.Object) (members []release.Key) {
	for _, obj := range objects {
		if rel := obj.Release(); rel.Policy.Rollout != nil {
			if members = append(members, rel.Key); p.releases[rel.Key] == nil {
				p.objects[rel.Key], p.releases[rel.Key] = obj, rel
			}
		}
	}
	return members
}

// namespaces returns those of the releases that have been read.
func (p *peers) namespaces() (namespaces []string) {
	for key, found := range p.cluster.Releases {
		if found.Release != nil && !slices.Contains(namespaces, key.Namespace) {
			namespaces = append(namespaces, key.Namespace)
		}
	}
	return namespaces
}

func (p *peers) noteUnread(kind string, key release.Key, err error) {
	if err != nil {
		p.unread = append(p.unread, fmt.Sprintf("%s %s", text.Name(kind), text.Name(key.String())))
	}
}

// addNotes tells the releases with a trigger that nothing was found to hold that the search was not complete.
func (p *peers) addNotes(reports []diagnose.Report) {
	slices.Sort(p.unread)
	for i := range reports {
		r, unread := &reports[i], slices.Compact(slices.Clone(p.unread))
		if !r.Watcher.Triggers() || r.Watcher.Hold != "" {
			continue
		}
		if rel := p.releases[release.Key{Namespace: r.Namespace, Name: r.Name}]; rel != nil && rel.NamespaceUnread() != nil {
			unread = append(unread, "the Namespace "+r.Namespace+", which may have a window or a freeze")
		}
		if len(unread) > 0 {
			r.NotChecked = append(r.NotChecked, "whether the watcher holds its trigger: could not read "+text.List(unread))
		}
	}
}

// lockedPeers is the scheduler's view of the cluster. It is called under the lock.
type lockedPeers struct{ *peers }

func (p lockedPeers) Release(key release.Key) (*release.Release, bool) { return p.release(key), true }

func (p lockedPeers) Standing(key release.Key) (decide.Standing, time.Time) {
	return p.assess(key).standing, time.Time{}
}

func (p lockedPeers) Sources(key release.Key) source.View {
	p.assess(key)
	return p.sources.View(key)
}
