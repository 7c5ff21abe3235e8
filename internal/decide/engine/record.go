package engine

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/values-watcher/values-watcher/internal/api"
	"github.com/values-watcher/values-watcher/internal/decide/change"
	"github.com/values-watcher/values-watcher/internal/decide/memory"
	"github.com/values-watcher/values-watcher/internal/decide/plan"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

const (
	// writeGap is the least time between two writes of a RolloutGroup, unless a turn waits for the second.
	writeGap = time.Second
	// maxSealed leaves room for the status within what etcd takes.
	maxSealed = 512 << 10
	// ownVersions is how many of our writes the watch may be behind.
	ownVersions = 16
)

// groupStore keeps a group's RolloutGroup. Once that has been read, memory is the authority: one that is deleted or restored is written again.
type groupStore struct {
	// opened means that the stored record has been taken in, and current that object is what the API server has.
	opened, current bool
	// object has no resourceVersion while it does not exist.
	object api.RolloutGroup
	// written is the record that it holds.
	written   plan.Record
	writtenAt time.Time
	// versions are our last writes, and shown the last that the watch has brought and that is yet to be compared with them.
	versions []string
	shown    *string
	// unwritable is why the last write has failed, or "". forGood means that this takes a person to mend.
	unwritable string
	forGood    bool
	// backOff is the last wait after an error, and retryAt its end.
	backOff time.Duration
	retryAt time.Time
}

// sealedRecord is status.record. Its JSON is a stored format.
type sealedRecord struct {
	plan.Record
	Commits map[change.Leaf]string `json:"commits,omitempty"`
}

// SetStoredGroup takes a watch event of a RolloutGroup. The resourceVersion is "" for a deletion.
// One that has no member is removed, so the releases must have been listed.
func (e *Engine) SetStoredGroup(id release.GroupID, resourceVersion string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if resourceVersion == "" && e.groups[id] == nil {
		return
	}
	g := e.groupFor(id)
	g.store.shown = &resourceVersion
	if !slices.Contains(g.store.versions, resourceVersion) {
		e.queuePlan(g, 0)
	}
}

// planGroup decides for a whole group, writes the record, and then lets those go whose turn it is.
func (e *Engine) planGroup(ctx context.Context, id release.GroupID) {
	g, needsRead := e.beginPlan(id)
	if g == nil {
		return
	}
	if needsRead {
		stored, err := e.ports.Reader.GetGroup(ctx, id)
		e.takeStored(g, stored, err)
	}
	mayWrite := e.decideGroup(g)
	if !mayWrite {
		return
	}
	e.namePaths(g)
	next, record, isEmpty := e.nextObject(g)
	switch {
	case next == nil:
	case isEmpty:
		e.takeDeleted(g, e.ports.Writer.DeleteGroup(ctx, next))
	default:
		version, err := e.ports.Writer.PutGroup(ctx, next)
		e.takeWritten(g, next, record, version, err)
	}
}

func (e *Engine) beginPlan(id release.GroupID) (_ *group, needsRead bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	g := e.groups[id]
	if g == nil {
		return nil, false
	}
	s := &g.store
	if s.shown != nil && *s.shown != s.object.ResourceVersion && !slices.Contains(s.versions, *s.shown) {
		s.current = false
	}
	s.shown, s.current = nil, s.current || e.settings.DryRun
	return g, !s.current && !e.ports.Now().Before(s.retryAt)
}

func (e *Engine) takeStored(g *group, stored *api.RolloutGroup, err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	s := &g.store
	if apierrors.IsNotFound(err) { // so is a CRD that is missing, which the write will show
		stored, err = &api.RolloutGroup{}, nil
	}
	if err != nil {
		e.storeFailed(g, err)
		return
	}
	var record sealedRecord
	readable := e.ports.Key.Open(g.id.String(), stored.Status.Record, &record)
	if !readable {
		record = sealedRecord{}
	} else if !s.opened {
		g.plan.Record = g.plan.Record.With(record.Record)
		maps.Copy(g.commits, record.Commits)
		for _, c := range stored.Status.Changes { // a path that has been removed is in no values any more
			for _, path := range c.Paths {
				g.names[change.PathOf(path)] = text.Line(path)
			}
		}
	}
	s.opened, s.current, s.object = true, true, *stored
	e.setWritten(g, record.Record) // it may be a write of ours whose reply was lost
}

// decideGroup reports whether the RolloutGroup may be written now.
func (e *Engine) decideGroup(g *group) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	s, now := &g.store, e.ports.Now()
	if e.groups[g.id] != g {
		return false
	}
	e.replan(g, now)
	at := s.writtenAt.Add(writeGap)
	if g.starting { // the status would be half true
		at = e.started.Add(plan.MaxDoubt)
	}
	if slices.ContainsFunc(g.plan.Verdicts, func(v plan.Verdict) bool { return v.Go && !s.written.Grants(&v) }) {
		at = now
	}
	at = memory.Latest(at, s.retryAt)
	if now.Before(at) {
		e.queuePlan(g, at.Sub(now))
	}
	return s.current && !now.Before(at)
}

// nextObject returns the RolloutGroup that is to be written, or deleted if the group is empty. It is nil if nothing is to be done.
func (e *Engine) nextObject(g *group) (_ *api.RolloutGroup, _ plan.Record, isEmpty bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	s, record := &g.store, g.plan.Record
	next := &api.RolloutGroup{Spec: api.Spec{Group: g.id.Name, Shared: g.id.Namespace == ""}}
	s.object.DeepCopyInto(&next.ObjectMeta)
	if next.Namespace == "" {
		next.Namespace = g.id.Namespace
	}
	if len(g.members) == 0 {
		return next, record, true
	}
	next.Status = e.statusOf(g)
	g.forgetClosed()
	unchanged := record
	unchanged.At, unchanged.EligibleSince, next.Status.Record = s.written.At, s.written.EligibleSince, s.object.Status.Record
	if reflect.DeepEqual(unchanged, s.written) && reflect.DeepEqual(next.Status, s.object.Status) && !s.written.At.IsZero() {
		return nil, record, false
	}
	next.Status.Record = e.seal(g, record)
	return next, record, false
}

// seal cuts a record down to size, if need be. Any few leaves of a large change tell it from others, and the members have theirs whole.
func (e *Engine) seal(g *group, record plan.Record) string {
	sealed := e.ports.Key.Seal(g.id.String(), sealedRecord{record, g.commits})
	for most := 256; len(sealed) > maxSealed; most /= 4 {
		cut := func(bars []change.Bar) []change.Bar {
			return change.Lift(bars, func(bar change.Bar, l change.Leaf) bool { return len(bar.Leaves) > most && l >= bar.Leaves[most] })
		}
		record.Bars, record.Trials, record.Proofs = cut(record.Bars), cut(record.Trials), nil
		if most == 0 {
			record.Turns = nil
		}
		sealed = e.ports.Key.Seal(g.id.String(), sealedRecord{Record: record})
	}
	return sealed
}

func (e *Engine) takeWritten(g *group, written *api.RolloutGroup, record plan.Record, version string, err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	s := &g.store
	if err != nil {
		e.storeFailed(g, err)
		return
	}
	s.object, s.writtenAt = *written, e.ports.Now()
	s.object.ResourceVersion, s.versions = version, append(s.versions[max(len(s.versions)-ownVersions, 0):], version)
	s.unwritable, s.forGood, s.backOff = "", false, 0
	e.setWritten(g, record)
}

// setWritten takes the record that the API server has, and wakes the members whose turn is new in it.
func (e *Engine) setWritten(g *group, record plan.Record) {
	before := g.store.written
	g.store.written = record
	for i := range g.plan.Verdicts {
		v := &g.plan.Verdicts[i]
		if record.Grants(v) && !before.Grants(v) {
			e.ports.Queues.Reconcile(v.Key, 0)
		}
	}
}

func (e *Engine) takeDeleted(g *group, err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	switch {
	case err != nil && !apierrors.IsNotFound(err):
		e.storeFailed(g, err)
	case len(g.members) == 0:
		e.dropGroup(g)
	default: // a member has come meanwhile, and queued the group
		g.store.current = false
	}
}

func (e *Engine) dropGroup(g *group) {
	delete(e.groups, g.id)
	e.ports.Metrics.SetRollout(g.id, nil)
}

// storeFailed has the object read again, since a write may have landed all the same.
func (e *Engine) storeFailed(g *group, err error) {
	s := &g.store
	if len(g.members) == 0 && apierrors.IsForbidden(err) {
		e.dropGroup(g)
		return
	}
	g.forgetClosed()
	s.current, s.backOff = false, nextBackOff(s.backOff)
	s.retryAt = e.ports.Now().Add(s.backOff)
	e.queuePlan(g, s.backOff)
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
		return
	}
	cause := text.Shorten(text.Line(err.Error()), 300)
	lacksCRD := apierrors.IsNotFound(err) && s.object.ResourceVersion == ""
	if lacksCRD {
		cause = fmt.Sprintf("the CRD %s is not installed", api.RolloutGroups.GroupResource())
	}
	if cause == s.unwritable {
		return
	}
	e.ports.Log.Error("cannot write a RolloutGroup, and will retry", "namespace", g.id.Namespace, "group", g.id.Name, "error", cause)
	s.unwritable = cause
	s.forGood = lacksCRD || apierrors.IsForbidden(err) || apierrors.IsInvalid(err)
	for key := range g.members {
		e.ports.Queues.Reconcile(key, 0)
	}
}
