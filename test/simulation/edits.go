package simulation

import (
	"slices"
	"strings"
	"time"

	"github.com/fluxcd/pkg/apis/meta"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/test/standin"
)

// Annotate sets annotations, given as keys and values. An empty value removes one.
func Annotate(pairs ...string) Edit {
	return func(hr *standin.HelmRelease) {
		for pair := range slices.Chunk(pairs, 2) {
			if hr.Annotations[pair[0]] = pair[1]; pair[1] == "" {
				delete(hr.Annotations, pair[0])
			}
		}
	}
}

// Label sets the watch label. An empty value removes it.
func Label(value string) Edit {
	return func(hr *standin.HelmRelease) {
		if hr.Labels[release.WatchLabel] = value; value == "" {
			delete(hr.Labels, release.WatchLabel)
		}
	}
}

// ValuesFrom sets the sources. A name that ends in "?" is optional.
func ValuesFrom(names ...string) Edit {
	return func(hr *standin.HelmRelease) {
		hr.Spec.ValuesFrom = nil
		for _, name := range names {
			name, optional := strings.CutSuffix(name, "?")
			hr.Spec.ValuesFrom = append(hr.Spec.ValuesFrom, meta.ValuesReference{Kind: source.ConfigMap, Name: name, Optional: optional})
		}
	}
}

// DependsOn sets the dependencies.
func DependsOn(names ...string) Edit {
	return func(hr *standin.HelmRelease) {
		hr.Spec.DependsOn = nil
		for _, name := range names {
			hr.Spec.DependsOn = append(hr.Spec.DependsOn, standin.Dependency{Name: name, Namespace: namespaceOf(name)})
		}
	}
}

// Interval sets spec.interval. Without one, Flux does not come back by itself.
func Interval(d time.Duration) Edit {
	return func(hr *standin.HelmRelease) { hr.Spec.Interval.Duration = d }
}

// Suspend sets spec.suspend.
func Suspend(suspend bool) Edit { return func(hr *standin.HelmRelease) { hr.Spec.Suspend = suspend } }

// Remediate sets the remediation of upgrades.
func Remediate(retries int64, strategy string) Edit {
	return func(hr *standin.HelmRelease) {
		hr.Spec.Upgrade.Remediation = standin.Remediation{Retries: retries, Strategy: strategy}
	}
}

// RetryOnFailure sets that strategy for installs and upgrades.
func RetryOnFailure(interval time.Duration) Edit {
	return func(hr *standin.HelmRelease) {
		strategy := &hr.Spec.Upgrade.Strategy
		strategy.Name, strategy.RetryInterval.Duration = "RetryOnFailure", interval
		hr.Spec.Install.Strategy = *strategy
	}
}

// Timeouts sets spec.timeout and that of an upgrade.
func Timeouts(timeout, upgrade time.Duration) Edit {
	return func(hr *standin.HelmRelease) {
		hr.Spec.Timeout.Duration, hr.Spec.Upgrade.Timeout.Duration = timeout, upgrade
	}
}

// Timeout is a release's spec.timeout, unless it is given another.
const Timeout = time.Minute
