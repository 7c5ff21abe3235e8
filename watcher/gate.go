package watcher

import (
	"context"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/values-watcher/values-watcher/internal/decide/engine"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

const (
	// gateInForce is what the gate's policy answers to a probe.
	gateInForce = "the gate is in force"
	// The API server takes a moment to see a new scope or policy. A start waits for that, but not for a policy that is absent.
	probeGap, probePatience = 100 * time.Millisecond, 2 * time.Second
	// probePeriod is how soon the watcher notices that the policy has come or gone.
	probePeriod = 30 * time.Second
)

var serviceAccounts = corev1.SchemeGroupVersion.WithResource("serviceaccounts")

// gateKeeper tells the gate's policy what this process watches, and the engine whether that policy is in force.
// The flags alone know the scope, so the policy cannot come to cover a release that no watcher would give a pass.
type gateKeeper struct {
	*Watcher
	api        *cluster
	engine     *engine.Engine
	namespaces *namespaces
	account    release.Key
	// said is the last line that was logged, and ownsLease means that the account has been made the lease's owner.
	said      string
	ownsLease bool
}

func (w *Watcher) newGateKeeper(api *cluster, e *engine.Engine, namespaces *namespaces) *gateKeeper {
	return &gateKeeper{Watcher: w, api: api, engine: e, namespaces: namespaces, account: release.Key{Namespace: w.options.OwnNamespace, Name: w.options.Gate}}
}

// start returns once the engine knows of the gate, and then keeps that up to date until ctx ends.
func (k *gateKeeper) start(ctx context.Context, running *sync.WaitGroup) {
	k.keep(ctx)
	running.Go(func() {
		backoff := wait.Backoff{Duration: time.Second, Factor: 2, Steps: 16, Cap: probePeriod}
		repeat(ctx, backoff.Step, func() { k.keep(ctx) })
	})
}

// scope is empty in a dry run, which gives no pass.
func (k *gateKeeper) scope() release.Scope {
	if k.options.DryRun {
		return release.Scope{}
	}
	shard, _ := labels.ParseToRequirements(k.options.LabelSelector) // checked with the flags
	scope := release.Scope{Namespaces: k.options.Namespaces, Shard: shard, AllReleases: k.options.WatchAllReleases, NamespaceSettings: k.namespaces.listed.Load()}
	if lease := k.api.lease; lease != nil {
		scope.Lease = release.Key{Namespace: lease.LeaseMeta.Namespace, Name: lease.LeaseMeta.Name}
	}
	return scope
}

// keep leaves what the engine knows as it is if the API server gives no answer.
func (k *gateKeeper) keep(ctx context.Context) {
	inForce, err := k.enforce(ctx, k.scope().String())
	switch {
	case ctx.Err() != nil || k.options.DryRun && err == nil:
	case err == nil && inForce:
		k.engine.SetGate(true)
		k.say(gateInForce)
	case err == nil:
		k.engine.SetGate(false)
		k.say("the gate's policy is not installed, so a group, a window or a freeze only delays a change")
	case apierrors.IsNotFound(err):
		k.engine.SetGate(false)
		k.say("the gate's ServiceAccount does not exist, so a group, a window or a freeze only delays a change")
	default:
		if k.said == "" && !k.options.DryRun { // the policy may be in force, and would then hold every change that has no pass
			k.engine.SetGate(true)
		}
		k.log.Error("cannot reach the gate, and will retry", "account", k.account.String(), "error", k.client.Advise(err).Error())
	}
}

func (k *gateKeeper) say(line string) {
	if line != k.said {
		k.said = line
		k.log.Info(line, "account", k.account.String())
	}
}

// enforce writes the scope unless the policy has it already, and reports whether the policy is in force with it.
func (k *gateKeeper) enforce(ctx context.Context, scope string) (inForce bool, err error) {
	inForce, account, err := k.probe(ctx, scope)
	if err != nil {
		return false, err
	}
	written, isWritten := "", false
	if account != nil {
		written, isWritten = account.Annotations[release.ScopeAnnotation]
	}
	isNews := !inForce && (!isWritten || written != scope)
	if isNews || !k.ownsLease {
		annotations := release.Annotations{release.ScopeAnnotation: &scope}
		account, err = k.api.patchMetadata(ctx, serviceAccounts, k.account, map[string]any{"annotations": annotations})
		if err != nil {
			return false, err
		}
		k.ownsLease = k.giveLeaseTo(ctx, account)
	}
	if !isNews {
		return inForce, nil
	}
	return k.awaitPolicy(ctx, scope)
}

// awaitPolicy probes until the policy has a scope that was just written, for probePatience at most.
func (k *gateKeeper) awaitPolicy(ctx context.Context, scope string) (inForce bool, err error) {
	deadline := time.Now().Add(probePatience)
	for time.Now().Before(deadline) {
		pause(ctx, probeGap)
		inForce, _, err = k.probe(ctx, scope)
		if inForce || err != nil {
			break
		}
	}
	return inForce, err
}

// probe is a dry run, which the policy refuses if it has this scope. If it does not, the account is returned.
func (k *gateKeeper) probe(ctx context.Context, scope string) (inForce bool, _ *metav1.PartialObjectMetadata, _ error) {
	annotations := release.Annotations{release.ProbeAnnotation: &scope}
	account, err := k.api.patchMetadata(ctx, serviceAccounts, k.account, map[string]any{"annotations": annotations}, metav1.DryRunAll)
	if err != nil && strings.Contains(err.Error(), gateInForce) {
		return true, nil, nil
	}
	return false, account, err
}

// giveLeaseTo makes the account the owner of the lease, which is in no manifest, so that an uninstall takes it along.
// It reports whether that needs no further try.
func (k *gateKeeper) giveLeaseTo(ctx context.Context, account *metav1.PartialObjectMetadata) (done bool) {
	lock := k.api.lease
	if lock == nil || lock.LeaseMeta.Namespace != account.Namespace {
		return true
	}
	leases := lock.Client.Leases(account.Namespace)
	lease, err := leases.Get(ctx, lock.LeaseMeta.Name, metav1.GetOptions{})
	if err != nil {
		return false
	}
	lease.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "ServiceAccount", Name: account.Name, UID: account.UID}}
	_, err = leases.Update(ctx, lease, metav1.UpdateOptions{})
	return !apierrors.IsConflict(err) // an admission plugin may forbid it for good
}
