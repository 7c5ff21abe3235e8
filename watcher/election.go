package watcher

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/cespare/xxhash/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/uuid"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// campaign works whenever this process holds the lease. One that loses it stands by again.
func (w *Watcher) campaign(ctx context.Context) error {
	lock := w.lease()
	for ctx.Err() == nil {
		if err := w.leadOnce(ctx, lock); err != nil {
			return err
		}
	}
	return nil
}

func (w *Watcher) leadOnce(ctx context.Context, lease *resourcelock.LeaseLock) error {
	lock := guard(ctx, lease, w.options.Election.RenewDeadline)
	defer lock.lose()
	elected := make(chan context.Context, 1)
	options := w.options.Election
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock:            lock,
		LeaseDuration:   options.LeaseDuration,
		RenewDeadline:   options.RenewDeadline,
		RetryPeriod:     options.RetryPeriod,
		ReleaseOnCancel: options.ReleaseOnCancel,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(leading context.Context) { elected <- leading },
			OnStoppedLeading: func() {},
			OnNewLeader: func(leader string) {
				if leader != "" && leader != lock.Identity() {
					w.standingBy.Store(true)
					w.log.Info("standing by", "lease", lock.Describe(), "leader", leader)
				}
			},
		},
	})
	if err != nil {
		return err
	}
	// The lease is given up only once the work has stopped, so it outlives ctx.
	holding, resign := context.WithCancel(context.WithoutCancel(ctx))
	resigned := make(chan struct{})
	go func() { elector.Run(holding); close(resigned) }()
	defer func() { resign(); <-resigned }()

	select {
	case <-ctx.Done():
	case leading := <-elected:
		w.standingBy.Store(false)
		w.log.Info("leading", "lease", lock.Describe())
		lock.working.Lock()
		defer lock.working.Unlock()
		defer context.AfterFunc(leading, lock.lose)()
		working, stop := lock.whileHeld(ctx)
		defer stop()
		w.work(working, lock)
		if ctx.Err() == nil {
			w.log.Warn("lost the lease", "lease", lock.Describe())
		}
	}
	return nil
}

func (w *Watcher) lease() *resourcelock.LeaseLock {
	host, _ := os.Hostname()
	// One request that hangs must not use up the whole renew deadline.
	client := *w.client.HTTP
	client.Timeout = min(w.options.Election.RenewDeadline/2, requestTimeout)
	leases, _ := coordinationv1.NewForConfigAndClient(w.client.Config, &client) // kube.New has accepted this config
	return &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: w.options.Election.Namespace, Name: leaseName(w.options.LabelSelector, w.options.Namespaces)},
		Client:     leases,
		LockConfig: resourcelock.ResourceLockConfig{Identity: host + "_" + string(uuid.NewUUID())},
	}
}

// leaseName gives each shard a lease of its own, however its selector is spelt.
// It must not change between releases, or two would lead during an upgrade.
func leaseName(selector string, sortedNamespaces []string) string {
	const base = name + "-leader-election"
	parsed, _ := labels.Parse(selector) // checked with the flags
	shard := parsed.String() + "\n" + strings.Join(sortedNamespaces, ",")
	if shard == "\n" {
		return base
	}
	return fmt.Sprintf("%s-%016x", base, xxhash.Sum64String(shard))
}
