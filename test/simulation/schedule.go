package simulation

import (
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/flux/budget"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/test/standin"
)

const (
	// settling outlasts every back-off, retry, throttle and time-out that a schedule can leave running.
	settling = 15 * time.Minute
	// silence is how long the watcher must then write nothing.
	silence = 5 * time.Minute

	shared, extra, lookup, kubeConfig = "shared", "extra", "lookup", "kubeconfig"
)

// script is one random story.
type script struct {
	*World
	// specs holds how each release is created, to create it again.
	specs   map[string][]Edit
	cast    []string
	lookups bool // releases have an also-watch source
	groups  bool // releases are in staged rollouts
	counter int
	// rollout is added to good values, to make their actions take time.
	rollout string
}

// Defaults returns the watcher's default flags.
func Defaults() decide.Settings {
	return decide.Settings{
		Debounce: 2 * time.Second, MissingGrace: 30 * time.Second, FlapBurst: 10, FlapInterval: time.Minute,
		DependencyWait: 10 * time.Minute, RevisionWait: 5 * time.Minute, RolloutParallel: 4, StalledRetryInterval: 5 * time.Minute,
	}
}

func newScript(seed uint64) *script {
	s := &script{World: NewWorld(Defaults()), specs: map[string][]Edit{}}
	s.random = rand.New(rand.NewPCG(seed, 0))
	return s
}

// PlayChaos runs the schedule of faults that a seed stands for, lets things go quiet, mends
// all, and returns the world. Prepare, if set, gets it before anything has happened.
func PlayChaos(seed uint64, prepare func(*World)) *World {
	s := newScript(seed)
	if prepare != nil {
		prepare(s.World)
	}
	if s.configure(); seed%8 == 0 { // room for about two sources, so that most merges must read one again
		s.CacheLimit = budget.Limit{Namespace: 160, Total: 160}
	}
	// Each schedule draws on a few kinds of mishap only, so that those meet often.
	menu := []func(*script){(*script).editValues, (*script).editValues}
	for range 1 + s.random.IntN(6) {
		menu = append(menu, pick(s, mishaps...))
	}
	if s.lookups = s.oneIn(3); s.lookups {
		menu = append(menu, (*script).editLookup, (*script).editLookup)
	}
	if s.oneIn(4) {
		menu = append(menu, (*script).commit, (*script).commit)
	}
	if s.groups = s.Flux.Version == "" && s.oneIn(3); s.groups {
		menu = append(menu, (*script).editShared, (*script).editShared, (*script).regroup)
		s.Gate, s.HidesChart = !s.oneIn(4), s.oneIn(8)
		s.notef("gate: %t, the chart is hidden: %t", s.Gate, s.HidesChart)
	}
	s.populate()
	s.Run(pick(s, 0, 10*time.Second, 10*time.Second))
	s.Start()
	s.Run(pick(s, 0, 5*time.Second, 5*time.Second))

	var at time.Duration
	for range 2 + s.random.IntN(14) {
		at += s.delay(pick(s, 20*time.Millisecond, 500*time.Millisecond, 3*time.Second, 3*time.Second, 20*time.Second))
		s.After(at, func() {
			if mishap := pick(s, menu...); s.oneIn(4) {
				s.ambush = func() { mishap(s) }
			} else {
				mishap(s)
			}
		})
	}
	s.Run(at + s.delay(10*time.Second))
	s.settle()
	s.checkHarm(s.unwatched(seed))
	s.mend()
	s.awaitRecovery(patience)
	return s.World
}

func pick[T any](s *script, options ...T) T { return options[s.random.IntN(len(options))] }

func (s *script) oneIn(n int) bool { return s.random.IntN(n) == 0 }

func (s *script) configure() {
	s.Settings = decide.Settings{
		Debounce:        pick(s, 0, 2*time.Second),
		MissingGrace:    pick(s, 0, 10*time.Second),
		FlapBurst:       pick(s, 1, 2, 10),
		FlapInterval:    pick(s, 0, 20*time.Second),
		DependencyWait:  pick(s, 0, 15*time.Second, patientWait),
		RevisionWait:    pick(s, 0, 10*time.Second, patientWait, patientWait),
		Trigger:         pick(s, 0, 0, 0, 0, release.TriggerRequest, release.TriggerForce),
		RolloutParallel: pick(s, 1, 2, 2),
		StalledRetries:  pick(s, 0, 0, 0, 2), StalledRetryInterval: 10 * time.Second,
		DryRun: s.oneIn(25), WatchAllReleases: s.oneIn(8),
	}
	s.Flux = standin.Options{Old: s.oneIn(2), RequeueDependency: pick(s, 30*time.Second, 2*time.Minute), Workers: pick(s, 0, 0, 1, 2)}
	s.Flux.CancelOnRequest = !s.Flux.Old && s.oneIn(2)
	s.rollout = pick(s, "", "", "\nrollout: 2", "\nrollout: 20")
	if s.oneIn(20) {
		s.Flux.Version, s.Flux.CancelOnRequest = release.V2beta1, false
	}
	s.FluxWatches = s.oneIn(5)
	s.notef("settings: %+v", s.Settings)
	s.notef("helm-controller: %+v watches=%t", s.Flux, s.FluxWatches)
	s.changeWeather()
}

func (s *script) populate() {
	s.cast = []string{"a", "b", "c"}[:pick(s, 1, 1, 2, 2, 3)]
	if s.groups {
		s.cast = []string{"a", "b", "c", "d", "e"}[:pick(s, 2, 3, 4, 5)]
	}
	for _, name := range []string{shared, lookup, kubeConfig} {
		s.Put(name, "s: 0")
	}
	s.ApplyApps()
	for i, name := range s.cast {
		s.Put(name, pick(s, "v: 0", "v: 0", "v: 0", "fail: true")+s.rollout)
		spec := []Edit{
			AppliedBy(Apps),
			pick(s, ValuesFrom(name), ValuesFrom(shared, name), ValuesFrom(shared, name, extra+"?")),
			Remediate(pick[int64](s, 0, 0, 0, 0, 1, 1, 2, -1), pick(s, "", "", "", "uninstall")),
			pick(s, Timeouts(Timeout, 0), Timeouts(Timeout, 0), Timeouts(25*time.Second, Timeout)),
			Annotate(release.TriggerAnnotation, pick(s, "", "", "", "request", "force"),
				release.RetriesAnnotation, pick(s, "", "", "1", "3")),
			Label(pick(s, "enabled", "enabled", "enabled", "enabled", "enabled", "enabled", "disabled", "")),
		}
		if retries := pick[int64](s, 0, 0, 1); retries > 0 {
			spec = append(spec, func(hr *standin.HelmRelease) { hr.Spec.Install.Remediation.Retries = retries })
		}
		if !s.Flux.Old && s.Flux.Version == "" && s.oneIn(6) {
			spec = append(spec, RetryOnFailure(pick(s, 5*time.Minute, time.Hour)))
		}
		if s.lookups {
			spec = append(spec, Annotate(release.AlsoWatchAnnotation, "ConfigMap/"+lookup))
		}
		if s.oneIn(10) {
			spec = append(spec, func(hr *standin.HelmRelease) { hr.Spec.KubeConfig.ConfigMapRef.Name = kubeConfig })
		}
		if i > 0 && !s.oneIn(3) && (!s.groups || s.oneIn(2)) {
			spec = append(spec, DependsOn(s.cast[i-1-s.random.IntN(min(i, 2))]))
		}
		if s.groups {
			spec = append(spec, ValuesFrom(shared, name), s.membership())
		}
		s.specs[name] = spec
		s.Create(name, spec...)
	}
}

// retrying reports whether Flux is still using up a limited number of retries, or has only just done so. Its back-off can
// put each of them a quarter of an hour away, and the watcher's own retries begin after the last. No watcher can hasten that.
func (s *script) retrying() bool {
	return slices.ContainsFunc(s.names(), func(name string) bool {
		r := s.releases[name]
		backsOff := r.flux.backOff > 0 && r.flux.timer > 0 && r.Spec.Upgrade.Remediation.Retries >= 0 && r.Status.InstallFailures+r.Status.UpgradeFailures > 0
		return backsOff || r.stalled() && s.elapsed-r.writtenAt < silence
	})
}

// mend does all that people must do for every release to come right. It leaves good values alone, since an upgrade would
// hide a lost change. In a group it replaces them, since one that a member has dropped may stay barred.
func (s *script) mend() {
	s.do(func(w *World) { w.Outage = false })
	if s.Gate && s.chartVersion() != versionOf(0, 0) {
		s.SetChart(s.chart + 1)
	}
	for _, name := range slices.Concat([]string{shared, extra}, s.cast) {
		cm := s.sources[name]
		switch key := map[bool]string{true: "s", false: "v"}[name == shared]; {
		case s.groups:
			s.Put(name, key+": final")
		case cm == nil && name != extra, cm != nil && slices.ContainsFunc(badValues, func(bad string) bool { return strings.HasPrefix(cm.content, bad) }):
			s.Put(name, key+": 0"+s.rollout)
		}
	}
	for _, name := range s.cast {
		if s.SetTrouble(name, NoTrouble); s.releases[name] == nil {
			s.Create(name, s.specs[name]...)
		} else if s.releases[name].Spec.Suspend {
			s.Change(name, Suspend(false))
		}
		if s.groups {
			s.Change(name, ValuesFrom(shared, name), func(hr *standin.HelmRelease) { hr.Spec.Values = nil })
		}
	}
}

func (s *script) settle() {
	s.notef("faults stop")
	s.ambush = nil
	s.do(func(w *World) {
		w.Weather.ReadFails, w.Weather.PatchFails, w.Weather.ReplyLost, w.Weather.DownloadFails = 0, 0, 0, 0
	})
	if s.watcher == nil {
		s.Start()
	}
	s.Relist()
	if s.Flux.Version == release.V2beta1 {
		// With no digest to compare, all that is promised is an edit that the watcher sees.
		s.Run(settling)
		for _, name := range s.cast {
			s.Put(name, "last: true")
		}
	}
	s.Run(settling)
	for i := 0; i < 2 && s.retrying(); i++ {
		s.Run(2 * settling) // Flux's back-off can put its last retry, and so ours, a quarter of an hour away
	}
	triggers, patches, reads, reconciles := len(s.Triggers), s.Patches, s.Reads, s.Reconciles
	s.Run(silence)
	if len(s.Triggers) > triggers || s.Patches > patches+len(s.cast) { // Flux's own back-off may call for a new state
		s.violate("the watcher goes on triggering or writing when all is quiet")
	}
	if s.Reads > reads || s.Reconciles > reconciles+10*len(s.cast) { // and each of its tries changes a status
		s.violate("the watcher goes on reading or reconciling when all is quiet")
	}
	s.checkSettled()
}
