package wait

import (
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/values-watcher/values-watcher/internal/command/diagnose"
)

// ArrivalState says whether a release has the values that are now in its sources.
type ArrivalState string

// The states of an Arrival.
const (
	Delivered ArrivalState = "delivered"
	Waiting   ArrivalState = "waiting"
	// Failed means that it has failed with them, or cannot get them.
	Failed ArrivalState = "failed"
	// Unknowable means that no wait would tell, as for a user who may not read a link.
	Unknowable ArrivalState = "unknown"
)

// Arrival is what wait says about one release. Its JSON is a promised interface.
type Arrival struct {
	Namespace string       `json:"namespace"`
	Name      string       `json:"name"`
	State     ArrivalState `json:"state"`
	Message   string       `json:"message"`
	// link is the one that has decided, and poll and grace are its own.
	link  diagnose.LinkName
	poll  bool
	grace time.Duration
}

// MayStayUnseen lists the links that a user can choose to do without. The others are what "delivered" means.
func MayStayUnseen() []diagnose.LinkName {
	return []diagnose.LinkName{diagnose.Commit, diagnose.Variables, diagnose.Makers, diagnose.Chart, diagnose.Sources, diagnose.Storage, diagnose.Pods}
}

// Join spells links as --allow-unseen takes them.
func Join(names []diagnose.LinkName) string {
	words := make([]string, len(names))
	for i, name := range names {
		words[i] = string(name)
	}
	return strings.Join(words, ",")
}

// arrive lets the first link decide that is wrong or pending: a failure counts only once nothing is on its way that may mend it.
// If there is none, the values are delivered unless a link was not seen that could have been.
func arrive(links iter.Seq[diagnose.Link], request Request) Arrival {
	var remarks, excused, unseen []string
	var needed []diagnose.LinkName
	for link := range links {
		// The link commit is about the newest commit, which must neither delay nor fail the wait for a certain one.
		otherCommit := request.Revision != "" && link.Name == diagnose.Commit && link.State != diagnose.Unseen
		switch {
		case link.State == diagnose.Right || otherCommit:
		case link.State == diagnose.Wrong:
			return Arrival{State: Failed, Message: link.Message, link: link.Name, poll: link.Poll, grace: link.Grace}
		case link.State == diagnose.Pending:
			return Arrival{State: Waiting, Message: link.Message, poll: link.Poll}
		case link.OutOfReach() || slices.Contains(request.AllowUnseen, link.Name):
			excused = append(excused, link.Message)
		case link.MayBeSeenLater():
			return Arrival{State: Waiting, Message: "not checked yet: " + link.Message, poll: true}
		default:
			unseen, needed = append(unseen, link.Message), append(needed, link.Name)
		}
		for _, remark := range link.Remarks {
			remarks = append(remarks, "but "+remark)
		}
	}
	if len(unseen) > 0 {
		message := "not checked: " + strings.Join(slices.Compact(unseen), "; ")
		if !slices.ContainsFunc(needed, func(name diagnose.LinkName) bool { return !slices.Contains(MayStayUnseen(), name) }) {
			message = "Ready with the current values, but " + message + "; to do without that: --allow-unseen " + Join(slices.Concat(request.AllowUnseen, needed))
		}
		return Arrival{State: Unknowable, Message: message}
	}
	if len(excused) > 0 {
		remarks = append(remarks, "not checked: "+strings.Join(slices.Compact(excused), "; "))
	}
	return Arrival{State: Delivered, Message: strings.Join(slices.Insert(remarks, 0, "Ready with the current values"), "; ")}
}
