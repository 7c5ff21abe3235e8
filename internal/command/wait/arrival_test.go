package wait

import (
	"slices"
	"strings"
	"testing"

	"github.com/values-watcher/values-watcher/internal/command/diagnose"
)

func TestOnlyALinkThatIsSeenToBeRightCounts(t *testing.T) {
	link := func(name diagnose.LinkName, state diagnose.LinkState) diagnose.Link {
		return diagnose.Link{Name: name, LinkResult: diagnose.LinkResult{State: state, Message: "of " + string(name)}}
	}
	unseenPods, failure := link(diagnose.Pods, diagnose.Unseen), link(diagnose.Release, diagnose.Wrong)
	for name, c := range map[string]struct {
		links    []diagnose.Link
		allowed  []diagnose.LinkName
		revision string
		state    ArrivalState
		says     string
	}{
		"all right":               {links: []diagnose.Link{link(diagnose.Release, diagnose.Right)}, state: Delivered, says: "Ready"},
		"unseen":                  {links: []diagnose.Link{unseenPods}, state: Unknowable, says: "of pods; to do without that: --allow-unseen pods"},
		"no verdict at all":       {links: []diagnose.Link{link(diagnose.Pods, "")}, state: Unknowable, says: "of pods"},
		"allowed to be":           {links: []diagnose.Link{unseenPods}, allowed: MayStayUnseen(), state: Delivered, says: "not checked: of pods"},
		"allowed, but wrong":      {links: []diagnose.Link{link(diagnose.Pods, diagnose.Wrong)}, allowed: MayStayUnseen(), state: Failed, says: "of pods"},
		"the release never":       {links: []diagnose.Link{link(diagnose.Release, diagnose.Unseen)}, allowed: MayStayUnseen(), state: Unknowable, says: "not checked: of release"},
		"wrong after unseen":      {links: []diagnose.Link{link(diagnose.Commit, diagnose.Unseen), failure}, state: Failed, says: "of release"},
		"a fix may be on its way": {links: []diagnose.Link{link(diagnose.Commit, diagnose.Pending), failure}, state: Waiting, says: "of commit"},
		"a later commit fails":    {links: []diagnose.Link{link(diagnose.Commit, diagnose.Wrong)}, revision: "1a2b3c4", state: Delivered, says: "Ready"},
		"its commit is unseen":    {links: []diagnose.Link{link(diagnose.Commit, diagnose.Unseen)}, revision: "1a2b3c4", state: Unknowable, says: "of commit"},
	} {
		if got := arrive(slices.Values(c.links), Request{Revision: c.revision, AllowUnseen: c.allowed}); got.State != c.state || !strings.Contains(got.Message, c.says) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}
