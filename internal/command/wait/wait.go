// Package wait follows releases until each link of their values' way is seen to be right, or one is seen to be wrong.
package wait

import (
	"context"
	"errors"
	"iter"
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
	// failures has the latest failure of each release that is not delivered, if that has a grace period.
	failures map[release.Key]failure
	// pollSet says that the timer for news.poll runs.
	pollSet bool
}

// awaited is a release as it was last judged.
type awaited struct {
	obj     *release.HelmRelease
	rel     *release.Release
	sources source.View
	// links are those that were looked at, in order.
	links   []diagnose.Link
	arrival Arrival
}

// commit returns its first link.
func (a *awaited) commit() diagnose.Link { return a.links[0] }

// follow passes on a release's links, and keeps them. It leaves those after the link release unread, if the reading
// just before this one has found the same version delivered: that read them after the release, and they cost the most requests.
func (a *awaited) follow(links iter.Seq[diagnose.Link], justBefore *awaited) iter.Seq[diagnose.Link] {
	unchanged := justBefore != nil && justBefore.arrival.State == Delivered && justBefore.rel.ResourceVersion == a.rel.ResourceVersion
	return func(yield func(diagnose.Link) bool) {
		for link := range links {
			due := []diagnose.Link{link}
			reuse := unchanged && link.Name == diagnose.Release
			if reuse {
				due = append(due, justBefore.links[len(a.links)+1:]...)
			}
			a.links = append(a.links, due...)
			for _, link := range due {
				if !yield(link) {
					return
				}
			}
			if reuse {
				return
			}
		}
	}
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
	w := &waiter{Request: request, in: in.Again(ctx), inbox: newInbox(), failures: map[release.Key]failure{}}
	if request.Revision != "" {
		w.commit = newCommitWaiter(request.Revision, w.inbox.ring)
	}
	if err := w.judgeAll(nil); err != nil {
		return nil, err
	}
	justJudged := w.releases
	if err := w.commit.start(ctx, in.Client, request.Chosen.Namespace, w.releases); err != nil {
		return nil, err
	}
	startWatches, told := sync.OnceFunc(w.watch), map[release.Key]Arrival{}
	for {
		arrivals, over := w.conclude(justJudged)
		switch {
		case over && len(arrivals) == 0:
			return nil, inspect.ErrNoMatch
		case over:
			return arrivals, nil
		}
		for _, a := range arrivals {
			key := release.Key{Namespace: a.Namespace, Name: a.Name}
			if told[key] != a {
				told[key] = a
				progress(a)
			}
		}
		startWatches()
		var err error
		justJudged, err = w.judgeNews()
		if err != nil {
			return arrivals, err
		}
	}
}

// conclude returns where the releases stand, and whether that ends the wait. An end takes two readings that agree: a
// release is read before the links that lead to it, and what those have just brought shows in it only the second time.
func (w *waiter) conclude(justJudged map[release.Key]*awaited) (arrivals []Arrival, over bool) {
	arrivals, over = w.outcome()
	if !over {
		return arrivals, false
	}
	if err := w.judgeAll(justJudged); err != nil { // the API server may come back
		time.AfterFunc(reader.Pause, w.inbox.ring)
		return arrivals, false
	}
	return w.outcome()
}

// outcome is conclude after one reading.
func (w *waiter) outcome() (arrivals []Arrival, over bool) {
	count := map[ArrivalState]int{}
	for _, key := range slices.SortedFunc(maps.Keys(w.releases), release.CompareKeys) {
		arrival := w.commit.overrule(w.releases[key])
		inGrace := w.trackGrace(key, arrival)
		if inGrace {
			arrival.State = Waiting
		}
		count[arrival.State]++
		arrivals = append(arrivals, arrival)
	}
	switch {
	case len(arrivals) > 0:
		return arrivals, count[Failed] > 0 || count[Waiting] == 0
	case w.commit == nil:
		return nil, true
	case w.commit.mayBringMore():
		return nil, false
	}
	// What the commit has brought may be about to make a release, as a ResourceSet does.
	inGrace := w.trackGrace(release.Key{}, Arrival{State: Failed, link: diagnose.Makers, grace: diagnose.FailureGrace})
	return nil, !inGrace
}

// trackGrace reports whether a failure has yet to stand long enough to count, and wakes the waiter when it has.
// A controller that tries again is pending for a moment, which does not start the time anew.
func (w *waiter) trackGrace(key release.Key, arrival Arrival) (inGrace bool) {
	if arrival.State == Delivered {
		delete(w.failures, key)
	}
	if arrival.State != Failed || arrival.grace == 0 {
		return false
	}
	if w.failures[key].link != arrival.link {
		w.failures[key] = failure{arrival.link, time.Now()}
		time.AfterFunc(arrival.grace, w.inbox.ring)
	}
	return time.Since(w.failures[key].since) < arrival.grace
}

func (w *waiter) judgeAll(justBefore map[release.Key]*awaited) error {
	now := w.in.Again(w.in.Ctx)
	objects, err := now.Choose(w.Chosen)
	_, absent := errors.AsType[inspect.NotFoundError](err)
	if absent && (w.commit != nil || w.releases != nil) {
		objects, err = nil, nil // the commit may bring it, or it has been deleted
	}
	if err != nil {
		return err
	}
	judged := w.judge(now, objects, justBefore)
	if now.Err() == nil {
		w.releases = judged
	}
	return now.Err()
}

// judge reads the links of some releases. JustBefore has those that the reading just before this one has judged, and may be nil.
func (w *waiter) judge(now *inspect.Inspector, objects []*release.HelmRelease, justBefore map[release.Key]*awaited) map[release.Key]*awaited {
	began := time.Now()
	objects = slices.DeleteFunc(objects, func(obj *release.HelmRelease) bool { return obj.Metadata.DeletionTimestamp != "" })
	judged := make([]*awaited, len(objects))
	now.Assess(objects, func(i int, found *assess.Assessment) {
		a := &awaited{obj: objects[i], rel: objects[i].Release(), sources: found.View.WithoutContent()}
		a.arrival = arrive(a.follow(diagnose.Follow(found, now, now.Options), justBefore[a.rel.Key]), w.Request)
		a.arrival.Namespace, a.arrival.Name = a.obj.Metadata.Namespace, a.obj.Metadata.Name
		judged[i] = a
	})
	if now.Err() != nil {
		return nil
	}
	byKey := map[release.Key]*awaited{}
	for _, a := range judged {
		byKey[a.obj.Key()] = a
		if a.arrival.poll && !w.pollSet {
			w.pollSet = true
			// The more there is to read, the less often it is read.
			time.AfterFunc(reader.Pause+time.Since(began), func() { w.inbox.tell(func(n *news) { n.poll = true }) })
		}
	}
	return byKey
}
