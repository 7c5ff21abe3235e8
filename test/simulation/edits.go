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
		hr.Spec.DependsOn = slices.DeleteFunc(slices.Clone(hr.Spec.DependsOn), func(d standin.Dependency) bool { return !isGate(d) })
		for _, name := range names {
			hr.Spec.DependsOn = append(hr.Spec.DependsOn, standin.Dependency{Name: name, Namespace: namespaceOf(name)})
		}
	}
}

const (
	heldExpr       = "!('" + release.HeldAnnotation + "' in self.metadata.annotations)"
	generationExpr = "(!('" + generationAnnotation + "' in self.metadata.annotations) || " +
		"self.metadata.annotations['" + generationAnnotation + "'] == string(self.metadata.generation))"
)

// Gate adds or removes a gate that names the release itself, and obeys only the held annotation.
func Gate(present bool) Edit {
	return func(hr *standin.HelmRelease) {
		setGate(hr, present, standin.Dependency{Name: hr.Name, ReadyExpr: "!has(self.metadata.annotations) || " + heldExpr})
	}
}

// AnchoredGate adds or removes a gate that names the Anchor, and also closes on a new spec.
func AnchoredGate(present bool) Edit {
	return func(hr *standin.HelmRelease) {
		setGate(hr, present, standin.Dependency{
			Name: Anchor, Namespace: "flux-system", ReadyExpr: "!has(self.metadata.annotations) || " + heldExpr + " && " + generationExpr,
		})
	}
}

func setGate(hr *standin.HelmRelease, present bool, gate standin.Dependency) {
	if hr.Spec.DependsOn = slices.DeleteFunc(slices.Clone(hr.Spec.DependsOn), isGate); present {
		hr.Spec.DependsOn = append(hr.Spec.DependsOn, gate)
	}
}

func isGate(d standin.Dependency) bool { return d.ReadyExpr != "" }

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
