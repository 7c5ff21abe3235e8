package diagnose

import (
	"errors"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// LinkState is what has been seen of a link. Only Right counts as evidence.
type LinkState string

// The states.
const (
	Right LinkState = "right"
	Wrong LinkState = "wrong"
	// Pending means that it is not right yet, and is expected to become so by itself.
	Pending LinkState = "pending"
	Unseen  LinkState = "unseen"
)

// FailureGrace is how long another controller's failure must stand before it counts. Many mend themselves at the first retry.
const FailureGrace = 5 * time.Second

// LinkResult is the state of a link, and why. The zero value is Unseen.
type LinkResult struct {
	State   LinkState `json:"state"`
	Message string    `json:"message"`
	// Poll means that it may change with no write of the release or its sources.
	Poll bool `json:"-"`
	// Grace is how long it must stay Wrong before that counts.
	Grace time.Duration `json:"-"`
	// err is that of the read which has left it Unseen, if there was one.
	err error
}

// OutOfReach reports whether it is Unseen for a reason that no right and no second try would change.
func (j LinkResult) OutOfReach() bool {
	_, is := errors.AsType[text.OutOfReach](j.err)
	return is
}

// MayBeSeenLater reports whether it is Unseen since a read has failed, and not been refused.
func (j LinkResult) MayBeSeenLater() bool {
	return j.err != nil && !j.OutOfReach() && !apierrors.IsForbidden(j.err)
}

func right(evidence string) LinkResult { return LinkResult{State: Right, Message: evidence} }

func pending(what string) LinkResult { return LinkResult{State: Pending, Message: what} }

func failed(why string) LinkResult { return LinkResult{State: Wrong, Message: why} }

// wrong adds a finding, and returns the judgement that it stands for.
func (s *subject) wrong(f Finding) LinkResult {
	s.add(f)
	return failed(f.account())
}

// unseen notes what an error has kept from being checked.
func (s *subject) unseen(what string, err error) LinkResult {
	j := LinkResult{State: Unseen, Message: what + ": " + text.WhyUnread(err), err: err}
	s.skip(j.Message)
	return j
}

// worst returns the first of the judgements that is furthest from Right. If all are, it joins their evidence.
func worst(judgements ...LinkResult) LinkResult {
	j := slices.MaxFunc(judgements, func(a, b LinkResult) int { return a.distance() - b.distance() })
	if j.State == Right {
		var evidence []string
		for _, each := range judgements {
			evidence = append(evidence, each.Message)
		}
		j.Message = text.List(slices.Compact(evidence))
	}
	return j
}

func (j LinkResult) distance() int {
	switch {
	case j.State == Right:
		return 0
	case j.OutOfReach():
		return 1
	case j.State == Pending:
		return 3
	case j.State == Wrong:
		return 4
	}
	return 2
}
