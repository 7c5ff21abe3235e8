package inspect

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/values-watcher/values-watcher/index"
	"github.com/values-watcher/values-watcher/internal/command/diagnose"
	"github.com/values-watcher/values-watcher/internal/decide/hold"
	"github.com/values-watcher/values-watcher/internal/decide/rollout"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/text"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// peers answers what the holds ask about other objects. It reads each when it is
// first asked for, and once, so a release that has no trigger pending costs no request.
type peers struct {
	ctx     context.Context
	in      *Inspector
	cluster *diagnose.Cluster

	mu       sync.Mutex
	sources  *index.Index
	releases map[release.Key]*release.Release
	assessed map[release.Key]assessment
	git      map[gitops.Ref]*gitops.Entry
	groups   map[rollout.ID]*rollout.Group
	// listed holds the members of all groups in a namespace, or under "" in all.
	listed map[string][]*release.Release
	// unread says what could not be read.
	unread []string
}

// assessment is what the holds need of a diagnose.Assessment, which keeps the release's values alive.
type assessment struct {
	Standing hold.Standing
	Member   rollout.Member
	Watched  bool
}

func (in *Inspector) newPeers(ctx context.Context, sources *index.Index, cluster *diagnose.Cluster) *peers {
	return &peers{
		ctx: ctx, in: in, cluster: cluster, sources: sources,
		releases: map[release.Key]*release.Release{}, assessed: map[release.Key]assessment{}, git: map[gitops.Ref]*gitops.Entry{},
		groups: map[rollout.ID]*rollout.Group{}, listed: map[string][]*release.Release{},
	}
}

func (p *peers) Release(key release.Key) (*release.Release, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.release(key), true
}

func (p *peers) release(key release.Key) *release.Release {
	if found, known := p.cluster.Releases[key]; known {
		return found.Release
	}
	if _, known := p.releases[key]; !known {
		found := p.in.get(p.ctx, key)
		p.noteUnread(release.Kind, key, found.Err)
		p.releases[key] = found.Release
	}
	return p.releases[key]
}

func (p *peers) Standing(key release.Key) hold.Standing {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.assess(key).Standing
}

func (p *peers) Sources(key release.Key) source.View {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.assess(key)
	return p.sources.View(key)
}

func (p *peers) assess(key release.Key) assessment {
	earlier, known := p.assessed[key]
	rel, settings := p.release(key), &p.in.options.Settings
	if known || rel == nil || !rel.Policy.Watched(settings.WatchAllReleases) {
		return earlier
	}
	for _, id := range p.sources.Track(key, rel.Uses()) {
		_, _, err := p.sources.Read(p.ctx, id)
		p.noteUnread(id.Kind, release.Key{Namespace: id.Namespace, Name: id.Name}, err)
	}
	view := p.sources.View(key)
	if view.Size() <= values.Limit {
		if loaded, err := p.sources.Load(p.ctx, view); err == nil {
			view = loaded
		}
	}
	if rel.Excess().Inline > 0 {
		if again, err := p.in.client.GetRelease(p.ctx, p.in.version, key); err == nil {
			rel = cmp.Or(rel.WithInline(again.Release()), rel)
		}
	}
	whole := diagnose.Assess(rel, view, settings, time.Now())
	p.assessed[key] = assessment{Standing: whole.Standing, Member: whole.Member, Watched: whole.Facts.Watched}
	return p.assessed[key]
}

// Group is never changed once returned.
func (p *peers) Group(id rollout.ID) *rollout.Group {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.groups[id] != nil {
		return p.groups[id]
	}
	group, settings := rollout.NewGroup(), &p.in.options.Settings
	for _, rel := range p.members(id.Namespace) {
		if theirs, _ := rollout.IDOf(rel, settings.NoCrossNamespaceRefs); theirs != id {
			continue
		}
		if a := p.assess(rel.Key); a.Watched {
			// One whose sources this user may not read is not known to be ahead of anybody.
			a.Member.Pending = a.Member.Pending && (!a.Member.Unsettled || a.Member.Broken)
			group.Set(a.Member)
		}
	}
	p.groups[id] = group
	return group
}

// Reserve does nothing: the commands send no trigger.
func (*peers) Reserve(rollout.ID, release.Key) {}

// members lists the members of any group. A user who may not list them all gets those in the namespaces at hand.
func (p *peers) members(namespace string) []*release.Release {
	if members, known := p.listed[namespace]; known {
		return members
	}
	var members []*release.Release
	list := func(namespace string) error {
		_, err := p.in.client.ListReleases(p.ctx, p.in.version, namespace, metav1.ListOptions{}, func(obj *release.Object) {
			if obj.Release().Policy.Rollout != nil {
				rel := p.in.keep(obj).Release()
				members, p.releases[rel.Key] = append(members, rel), rel
			}
		})
		return err
	}
	if list(namespace) != nil {
		p.unread = append(p.unread, "every HelmRelease that may be in its rollout")
		for _, own := range p.namespaces() {
			_ = list(own) // that has just been noted
		}
	}
	p.listed[namespace] = members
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
	if len(p.unread) == 0 {
		return
	}
	slices.Sort(p.unread)
	note := "whether the watcher holds its trigger: could not read " + text.List(slices.Compact(p.unread))
	for i := range reports {
		if r := &reports[i]; r.Watcher.Triggers() && r.Watcher.Hold == "" {
			r.NotChecked = append(r.NotChecked, note)
		}
	}
}
