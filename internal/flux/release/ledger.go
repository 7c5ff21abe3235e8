package release

import (
	"strings"
	"sync"

	"github.com/values-watcher/values-watcher/internal/flux/budget"
)

// useCost is what the watcher keeps for one key that a release uses, besides its names.
const useCost = 700

// part is some fields of a release that a tenant can make large. Each release has an allowance, and the rest comes out of a budget.
type part struct {
	allowance int
	limit     budget.Limit
	size      func(*HelmRelease) int
	leaveOut  func(*HelmRelease)
}

var parts = [...]part{
	{4 << 10, budget.Limit{Namespace: 16 << 20, Total: 48 << 20}, (*HelmRelease).valuesFromSize, func(o *HelmRelease) {
		o.unlist("valuesFrom is too large: the watched releases have too many entries in all")
	}},
	{1 << 10, budget.Limit{Namespace: 8 << 20, Total: 24 << 20}, (*HelmRelease).inlineSize, (*HelmRelease).dropInline},
	{2 << 10, budget.Limit{Namespace: 8 << 20, Total: 24 << 20}, (*HelmRelease).settingsSize, (*HelmRelease).dropSettings},
	// We write the state ourselves, so it must not use up the budget of the tenant's settings. But a tenant can write it too.
	// The allowance holds a usual state, whatever others have taken.
	{8 << 10, budget.Limit{Namespace: 12 << 20, Total: 24 << 20}, (*HelmRelease).stateSize, (*HelmRelease).dropState},
}

func (o *HelmRelease) valuesFromSize() (bytes int) {
	for _, ref := range o.Spec.ValuesFrom {
		bytes += useCost + len(ref.Name) + len(ref.ValuesKey) + len(ref.TargetPath)
	}
	return bytes
}

func (o *HelmRelease) settingsSize() (bytes int) {
	for key, value := range o.Metadata.Annotations {
		switch {
		case key == AlsoWatchAnnotation:
			bytes += min(strings.Count(value, "/"), maxAlsoWatch)*useCost + len(value)
		case strings.HasPrefix(key, eventPrefix):
			bytes += len(key) + len(value)
		}
	}
	for _, dep := range o.Spec.DependsOn { // the informer indexes each
		bytes += useCost/2 + len(dep.Namespace) + len(dep.Name) + len(dep.ReadyExpr)
	}
	return bytes
}

// stateSize counts the annotation three times, since it is kept as read, parsed, and as written.
func (o *HelmRelease) stateSize() int { return 3 * len(o.Metadata.Annotations[StateAnnotation]) }

// Ledger keeps the releases that are held in memory within their namespaces' budgets. It is safe for concurrent use.
type Ledger struct {
	mu      sync.Mutex
	budgets [len(parts)]*budget.Budget
	// charged has only the releases that are past an allowance.
	charged map[Key][len(parts)]int
}

// NewLedger returns an empty one.
func NewLedger() *Ledger {
	l := &Ledger{charged: map[Key][len(parts)]int{}}
	for i, p := range parts {
		l.budgets[i] = budget.New(p.limit)
	}
	return l
}

// Fit charges a release in place of its earlier version, and leaves out of it each part that does not fit.
func (l *Ledger) Fit(o *HelmRelease) {
	o.Bound()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.refund(o.Key())
	var charges [len(parts)]int
	for i, p := range parts {
		bytes := max(p.size(o)-p.allowance, 0)
		fits := l.budgets[i].Take(o.Metadata.Namespace, bytes)
		if fits {
			charges[i] = bytes
		} else {
			p.leaveOut(o)
		}
	}
	if charges != [len(parts)]int{} {
		l.charged[o.Key()] = charges
	}
}

// Forget takes a release that is no longer held.
func (l *Ledger) Forget(key Key) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.refund(key)
}

// ForgetAll is Forget for each release that is gone.
func (l *Ledger) ForgetAll(gone func(Key) bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for key := range l.charged {
		if gone(key) {
			l.refund(key)
		}
	}
}

func (l *Ledger) refund(key Key) {
	if charges, found := l.charged[key]; found {
		for i, bytes := range charges {
			l.budgets[i].Return(key.Namespace, bytes)
		}
		delete(l.charged, key)
	}
}
