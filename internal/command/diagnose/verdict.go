package diagnose

import (
	"errors"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// Evidence is what has been seen of a link. Only Right counts as evidence.
type Evidence string

// The states.
const (
	Right Evidence = "right"
	Wrong Evidence = "wrong"
	// Pending means that it is not right yet, and is expected to become so by itself.
	Pending Evidence = "pending"
	Unseen  Evidence = "unseen"
)

// Settle is how long another controller's failure must stand before it counts. Many mend themselves at the first retry.
const Settle = 5 * time.Second

// Judgement is a State, and why. The zero value is Unseen.
type Judgement struct {
	State   Evidence `json:"state"`
	Message string   `json:"message"`
	// Poll means that it may change with no write of the release or its sources.
	Poll bool `json:"-"`
	// Doubt is how long it must stay Wrong before that counts.
	Doubt time.Duration `json:"-"`
	// err is that of the read which has left it Unseen, if there was one.
	err error
}

// OutOfReach reports whether it is Unseen for a reason that no right and no second try would change.
func (v Judgement) OutOfReach() bool {
	_, is := errors.AsType[text.OutOfReach](v.err)
	return is
}

// MayBeSeenLater reports whether it is Unseen since a read has failed, and not been refused.
func (v Judgement) MayBeSeenLater() bool {
	return v.err != nil && !v.OutOfReach() && !apierrors.IsForbidden(v.err)
}

func right(evidence string) Judgement { return Judgement{State: Right, Message: evidence} }

func pending(what string) Judgement { return Judgement{State: Pending, Message: what} }

func failed(why string) Judgement { return Judgement{State: Wrong, Message: why} }

// wrong adds a finding, and returns the verdict that it stands for.
func (s *subject) wrong(f Finding) Judgement {
	s.add(f)
	return failed(f.account())
}

// unseen notes what an error has kept from being checked.
func (s *subject) unseen(what string, err error) Judgement {
	v := Judgement{State: Unseen, Message: what + ": " + text.WhyUnread(err), err: err}
	s.skip(v.Message)
	return v
}

// worst returns the first of the verdicts that is furthest from Right. If all are, it joins their evidence.
func worst(verdicts ...Judgement) Judgement {
	v := slices.MaxFunc(verdicts, func(a, b Judgement) int { return a.distance() - b.distance() })
	if v.State == Right {
		var evidence []string
		for _, each := range verdicts {
			evidence = append(evidence, each.Message)
		}
		v.Message = text.List(slices.Compact(evidence))
	}
	return v
}

func (v Judgement) distance() int {
	switch {
	case v.State == Right:
		return 0
	case v.OutOfReach():
		return 1
	case v.State == Pending:
		return 3
	case v.State == Wrong:
		return 4
	}
	return 2
}
