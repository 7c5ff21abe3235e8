package wait

import (
	"strconv"
	"testing"
	"time"

	"github.com/values-watcher/values-watcher/internal/command/diagnose"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
)

func TestASecondReadingSkipsStorageAndPodsOnlyOfTheSameDeliveredRelease(t *testing.T) {
	// judge has every link right but for the pods, and returns the names of those that were read.
	judge := func(version string, pods diagnose.LinkState, justBefore *awaited) (*awaited, []diagnose.LinkName) {
		var read []diagnose.LinkName
		links := func(yield func(diagnose.Link) bool) {
			for _, name := range diagnose.Links() {
				read = append(read, name)
				link := diagnose.Link{Name: name, LinkResult: diagnose.LinkResult{State: diagnose.Right}}
				if name == diagnose.Pods {
					link.State, link.Remarks = pods, []string{"of the pods"}
				}
				if !yield(link) {
					return
				}
			}
		}
		a := &awaited{rel: &release.Release{ResourceVersion: version}}
		a.arrival = arrive(a.follow(links, justBefore), Request{})
		return a, read
	}
	delivered, _ := judge("1", diagnose.Right, nil)
	failed, _ := judge("1", diagnose.Wrong, nil)
	for name, c := range map[string]struct {
		version    string
		justBefore *awaited
		lastRead   diagnose.LinkName
	}{
		"the same":        {"1", delivered, diagnose.Release},
		"written since":   {"2", delivered, diagnose.Pods},
		"after a failure": {"1", failed, diagnose.Pods},
		"not just judged": {"1", nil, diagnose.Pods},
	} {
		a, read := judge(c.version, diagnose.Right, c.justBefore)
		if read[len(read)-1] != c.lastRead || a.arrival != delivered.arrival || len(a.links) != len(diagnose.Links()) {
			t.Errorf("%s: it has read %v, and says %+v", name, read, a.arrival)
		}
	}
}

func TestTheWaitEndsWithAFailureThatCountsOrWhenNoneIsWaiting(t *testing.T) {
	passing := Arrival{State: Failed, link: diagnose.Makers, grace: time.Hour}
	for name, c := range map[string]struct {
		arrivals []Arrival
		// failedBefore is a link of the first release that was seen to be wrong two hours ago.
		failedBefore diagnose.LinkName
		over         bool
	}{
		"no release":                   {over: true},
		"delivered, or not to be told": {arrivals: []Arrival{{State: Delivered}, {State: Unknowable}}, over: true},
		"one is waiting":               {arrivals: []Arrival{{State: Delivered}, {State: Waiting}}},
		"one has failed":               {arrivals: []Arrival{{State: Failed}, {State: Waiting}}, over: true},
		"a failure that may pass":      {arrivals: []Arrival{passing}},
		"one that has not passed":      {arrivals: []Arrival{passing}, failedBefore: diagnose.Makers, over: true},
		"one after another link's":     {arrivals: []Arrival{passing}, failedBefore: diagnose.Chart},
	} {
		w := &waiter{inbox: newInbox(), releases: map[release.Key]*awaited{}}
		w.failures = map[release.Key]failure{{Name: "0"}: {c.failedBefore, time.Now().Add(-2 * time.Hour)}}
		for i, arrival := range c.arrivals {
			w.releases[release.Key{Name: strconv.Itoa(i)}] = &awaited{arrival: arrival}
		}
		if arrivals, over := w.outcome(); over != c.over {
			t.Errorf("%s: over is %t, with %+v", name, over, arrivals)
		}
	}
}

func TestNewsConcernsOnlyTheReleasesThatItMayChange(t *testing.T) {
	own := source.ID{Kind: source.ConfigMap, Namespace: "apps", Name: "own"}
	of := func(id source.ID) news { return news{sources: map[source.ID]bool{id: true}} }
	dependent := release.Release{DependsOn: []release.Key{{Name: "db"}}}
	for name, c := range map[string]struct {
		rel                     release.Release
		arrival                 Arrival
		news                    news
		otherRelease, concerned bool
	}{
		"its source":                     {news: of(own), concerned: true},
		"another source":                 {news: of(source.ID{Kind: source.Secret, Namespace: "apps", Name: "own"})},
		"a new watch of its kind":        {news: of(source.ID{Kind: source.ConfigMap}), concerned: true},
		"a poll":                         {news: news{poll: true}},
		"a poll that it has asked for":   {arrival: Arrival{poll: true}, news: news{poll: true}, concerned: true},
		"another release":                {arrival: Arrival{State: Waiting}, otherRelease: true},
		"the same, for a dependent":      {rel: dependent, arrival: Arrival{State: Waiting}, otherRelease: true, concerned: true},
		"the same, once it is delivered": {rel: dependent, arrival: Arrival{State: Delivered}, otherRelease: true},
	} {
		a := &awaited{rel: &c.rel, arrival: c.arrival, sources: source.View{{Use: source.Use{ID: own}}}}
		if got := a.concernedBy(&c.news, c.otherRelease); got != c.concerned {
			t.Errorf("%s: concerned is %t", name, got)
		}
	}
}
