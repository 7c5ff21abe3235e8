package watcher

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

var errLeaseLost = errors.New("this process no longer holds the lease")

// guardedLease is the lock of one election, which also ends our writes before another
// process can lead. client-go does not: it starts its renew deadline a retry period
// after the last renewal, and gives the lease up before it tells the leader to stop.
type guardedLease struct {
	*resourcelock.LeaseLock
	// validFor is the renew deadline, which is shorter than what a standby waits.
	validFor time.Duration
	// held ends when writes must. working is locked for as long as they may be in flight.
	held    context.Context
	lose    context.CancelFunc
	working sync.Mutex

	validUntil atomic.Pointer[time.Time]
	expiry     *time.Timer
}

func guard(ctx context.Context, lock *resourcelock.LeaseLock, validFor time.Duration) *guardedLease {
	l := &guardedLease{LeaseLock: lock, validFor: validFor}
	l.held, l.lose = context.WithCancel(context.WithoutCancel(ctx))
	return l
}

func (l *guardedLease) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.renew(func() error { return l.LeaseLock.Create(ctx, record) })
}

func (l *guardedLease) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	if record.HolderIdentity != "" {
		return l.renew(func() error { return l.LeaseLock.Update(ctx, record) })
	}
	l.lose()
	l.working.Lock()
	defer l.working.Unlock()
	return l.LeaseLock.Update(ctx, record)
}

// renew counts from before the write, since a standby can have seen it from then on.
func (l *guardedLease) renew(write func() error) error {
	until := time.Now().Add(l.validFor)
	if err := write(); err != nil {
		return err
	}
	l.validUntil.Store(&until)
	if l.expiry != nil {
		l.expiry.Stop()
	}
	l.expiry = time.AfterFunc(time.Until(until), l.lose)
	return nil
}

// check reads the clock, because in a process that was frozen a write may wake before the timer does. Nil is no election.
func (l *guardedLease) check() error {
	if l != nil && (l.held.Err() != nil || time.Now().After(*l.validUntil.Load())) {
		return errLeaseLost
	}
	return nil
}

// whileHeld returns a context that also ends when the lease is lost.
func (l *guardedLease) whileHeld(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	if l == nil {
		return ctx, cancel
	}
	stop := context.AfterFunc(l.held, cancel)
	return ctx, func() { stop(); cancel() }
}
