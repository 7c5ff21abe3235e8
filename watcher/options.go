package watcher

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/tools/leaderelection"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// Options is what the flags of run ask of the watcher.
type Options struct {
	decide.Settings
	// Namespaces is empty for all of them.
	Namespaces []string
	// OwnNamespace is where the watcher runs.
	OwnNamespace  string
	LabelSelector string
	Concurrent    int
	EventsAddr    string
	Election      Election
	// Gate names the ServiceAccount in OwnNamespace that is the parameter of the gate's policy, or is "".
	Gate string
	// KeySecret names the Secret in OwnNamespace that has the key for what the watcher stores.
	KeySecret string
}

// watches reports whether a namespace is among those watched, once New has filled them in.
func (o *Options) watches(namespace string) bool {
	return slices.Contains(o.Namespaces, metav1.NamespaceAll) || slices.Contains(o.Namespaces, namespace)
}

// Election is the leader election flags.
type Election struct {
	Enabled, ReleaseOnCancel                  bool
	Namespace                                 string
	LeaseDuration, RenewDeadline, RetryPeriod time.Duration
}

// Check returns an error that names the first flag that is wrong.
func (o *Options) Check() error {
	for _, err := range []error{
		between("debounce", o.Debounce, 0),
		between("missing-grace", o.MissingGrace, 0),
		between("flap-interval", o.FlapInterval, 0),
		between("dependency-wait", o.DependencyWait, 0),
		between("revision-wait", o.RevisionWait, 0),
		between("stalled-retry-interval", o.StalledRetryInterval, time.Millisecond),
		atLeast("flap-burst", o.FlapBurst, 0),
		atLeast("stalled-retries", o.StalledRetries, 0),
		atLeast("rollout-parallel", o.RolloutParallel, 1),
		atLeast("concurrent", o.Concurrent, 1),
		namespaceNames("watch-namespaces", o.Namespaces...),
		selector(o.LabelSelector),
		gateName(o.Gate),
		objectName("key-secret", "Secret", o.KeySecret),
		eventsAddr(o.EventsAddr),
		o.Election.check(),
	} {
		if err != nil {
			return err
		}
	}
	return nil
}

func (e *Election) check() error {
	switch {
	case !e.Enabled:
		return nil
	case e.RetryPeriod <= 0:
		return errors.New("--leader-election-retry-period must be more than 0")
	case float64(e.RenewDeadline) <= leaderelection.JitterFactor*float64(e.RetryPeriod):
		return errors.New("--leader-election-renew-deadline must be more than 1.2 times --leader-election-retry-period")
	case e.LeaseDuration.Truncate(time.Second) <= e.RenewDeadline: // a Lease holds whole seconds
		return errors.New("--leader-election-lease-duration, in whole seconds, must be more than --leader-election-renew-deadline")
	}
	return namespaceNames("leader-election-namespace", e.Namespace)
}

func between(flag string, d, least time.Duration) error {
	if d < least || d > release.MaxDuration {
		return fmt.Errorf("--%s must be between %s and 720h, not %s", flag, least, d)
	}
	return nil
}

func atLeast(flag string, n, least int) error {
	if n < least {
		return fmt.Errorf("--%s must be %d or more, not %d", flag, least, n)
	}
	return nil
}

func namespaceNames(flag string, names ...string) error {
	for _, name := range names {
		if len(validation.IsDNS1123Label(name)) > 0 {
			return fmt.Errorf("--%s: %q is not the name of a namespace", flag, name)
		}
	}
	return nil
}

func gateName(name string) error {
	if name == "" {
		return nil
	}
	return objectName("gate", "ServiceAccount", name)
}

func objectName(flag, kind, name string) error {
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return fmt.Errorf("--%s: %q is not the name of a %s", flag, name, kind)
	}
	return nil
}

func selector(s string) error {
	if _, err := labels.Parse(s); err != nil {
		return fmt.Errorf("--watch-label-selector must be a label selector such as team=a: %s", strings.TrimSpace(err.Error()))
	}
	return nil
}

func eventsAddr(addr string) error {
	u, err := url.Parse(addr)
	isHTTP := err == nil && u.Host != "" && (u.Scheme == "http" || u.Scheme == "https")
	if addr != "" && !isHTTP {
		return errors.New("--events-addr must be the http:// or https:// URL of Flux's notification-controller")
	}
	return nil
}
