// Package wait follows releases until each link of their values' way is seen to be right, or one is seen to be wrong.
package wait

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/values-watcher/values-watcher/internal/command/assess"
	"github.com/values-watcher/values-watcher/internal/command/diagnose"
	"github.com/values-watcher/values-watcher/internal/command/inspect"
	"github.com/values-watcher/values-watcher/internal/command/reader"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
)

// Request says what to wait for.
type Request struct {
	Chosen inspect.Selection
	// Revision is the digits of a commit that Flux must first have applied, or "".
	Revision    string
	AllowUnseen []diagnose.LinkName
}

// waiter follows the chosen releases. Only its inbox is shared with the watches.
type waiter struct {
	Request
	in       *inspect.Inspector
	inbox    *inbox
	commit   *commitWaiter // nil without a revision
	releases map[release.Key]*awaited
	// doubted has the latest failure of each release that is not delivered, if that has a doubt.
	doubted map[release.Key]failure
	// pollDue says that the timer for news.poll runs.
	pollDue bool
}

// awaited is a release as it was last judged.
type awaited struct {
	obj     *release.HelmRelease
	sources source.View
	arrival Arrival
	// commit is its first link.
	commit diagnose.Link
}

// failure is a link, and when it was first seen to be wrong.
type failure struct {
	link  diagnose.LinkName
	since time.Time
}

// For returns once one chosen release has failed, or none is waiting any more, with where each stands. It does the same with an error.
func For(in *inspect.Inspector, request Request, progress func(Arrival)) ([]Arrival, error) {
	ctx, cancel := context.WithCancel(in.Ctx)
	defer cancel()
	w := &waiter{Request: request, in: in.Again(ctx), inbox: newInbox(), doubted: map[release.Key]failure{}}
	if request.Revision != "" {
		w.commit = newCommitWaiter(request.Revision, w.inbox.ring)
	}
	if err := w.judgeAll(); err != nil {
		return nil, err
	}
	if err := w.commit.start(ctx, in.Client, request.Chosen.Namespace, w.releases); err != nil {
		return nil, err
	}
	startWatches, told := sync.OnceFunc(w.watch), map[release.Key]Arrival{}
	for {
		arrivals, over := w.conclude()
		switch {
		case over && len(arrivals) == 0:
			return nil, inspect.ErrNoMatch
		case over:
			return arrivals, nil
		}
		for _, a := range arrivals {
			if key := (release.Key{Namespace: a.Namespace, Name: a.Name}); told[key] != a {
				told[key] = a
				progress(a)
			}
		}
		startWatches()
		if err := w.judgeNews(); err != nil {
			return arrivals, err
		}
	}
}

// conclude returns where the releases stand, and whether that ends the wait. An end takes two readings that agree: a
// release is read before the links that lead to it, and what those have just brought shows in it only the second time.
func (w *waiter) conclude() (arrivals []Arrival, over bool) {
	arrivals, over = w.verdict()
	if !over {
		return arrivals, false
	}
	if w.judgeAll() != nil {
		time.AfterFunc(reader.Pause, w.inbox.ring)
		return arrivals, false
	}
	return w.verdict()
}

func (w *waiter) verdict() (arrivals []Arrival, over bool) {
	count := map[State]int{}
	for _, key := range slices.SortedFunc(maps.Keys(w.releases), release.CompareKeys) {
		arrival := w.commit.overrule(w.releases[key])
		if w.inDoubt(key, arrival) {
			arrival.State = Waiting
		}
		count[arrival.State]++
		arrivals = append(arrivals, arrival)
	}
	if len(arrivals) == 0 {
		if w.commit == nil || w.commit.mayBringMore() {
			return nil, w.commit == nil
		}
		// What the commit has brought may be about to make a release, as a ResourceSet does.
		return nil, !w.inDoubt(release.Key{}, Arrival{State: Failed, link: diagnose.Makers, doubt: diagnose.Settle})
	}
	return arrivals, count[Failed] > 0 || count[Waiting] == 0
}

// inDoubt reports whether a failure has yet to stand long enough to count. It wakes the waiter when the doubt ends.
// A controller that tries again is pending for a moment, which does not start the time anew.
func (w *waiter) inDoubt(key release.Key, arrival Arrival) bool {
	if arrival.State == Delivered {
		delete(w.doubted, key)
	}
	if arrival.State != Failed || arrival.doubt == 0 {
		return false
	}
	if w.doubted[key].link != arrival.link {
		w.doubted[key] = failure{arrival.link, time.Now()}
		time.AfterFunc(arrival.doubt, w.inbox.ring)
	}
	return time.Since(w.doubted[key].since) < arrival.doubt
}

func (w *waiter) judgeAll() error {
	now := w.in.Again(w.in.Ctx)
	objects, err := now.Choose(w.Chosen)
	if _, absent := errors.AsType[inspect.NotFoundError](err); absent && (w.commit != nil || w.releases != nil) {
		objects, err = nil, nil // the commit may bring it, or it has been deleted
	}
	if err != nil {
		return err
	}
	judged := w.judge(now, objects)
	if now.Err() == nil {
		w.releases = judged
	}
	return now.Err()
}

func (w *waiter) judge(now *inspect.Inspector, objects []*release.HelmRelease) map[release.Key]*awaited {
	began := time.Now()
	objects = slices.DeleteFunc(objects, func(obj *release.HelmRelease) bool { return obj.Metadata.DeletionTimestamp != "" })
	judged := make([]*awaited, len(objects))
	now.Assess(objects, func(i int, found *assess.Assessment) {
		a := &awaited{obj: objects[i], sources: found.View.WithoutContent()}
		a.arrival = arrive(w.commit.sparing(diagnose.Follow(found, now, now.Options), &a.commit), w.AllowUnseen)
		a.arrival.Namespace, a.arrival.Name = a.obj.Metadata.Namespace, a.obj.Metadata.Name
		judged[i] = a
	})
	if now.Err() != nil {
		return nil
	}
	byKey := map[release.Key]*awaited{}
	for _, a := range judged {
		byKey[a.obj.Key()] = a
		if a.arrival.poll && !w.pollDue {
			w.pollDue = true
			// The more there is to read, the less often it is read.
			time.AfterFunc(reader.Pause+time.Since(began), func() { w.inbox.tell(func(n *news) { n.poll = true }) })
		}
	}
	return byKey
}
