package simulation

import (
	"fmt"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/test/standin"
)

var badValues = []string{"fail: true", "fail: true", "rollout: never", "breakTemplate: true", "v: [oops"}

var mishaps = []func(*script){
	(*script).editCosmetically, (*script).breakValues, (*script).breakValues, (*script).deleteSource,
	(*script).flap, (*script).editElsewhere,
	(*script).suspend, (*script).editSpec, (*script).relabel, (*script).recreate,
	(*script).request, (*script).tamper, (*script).interval, (*script).outage,
	(*script).restart, (*script).cutWatches, (*script).changeWeather,
	(*script).trouble, (*script).refusePatches,
}

func (s *script) someSource() string {
	return pick(s, shared, extra, pick(s, s.cast...), pick(s, s.cast...), pick(s, s.cast...))
}

func (s *script) unique() string {
	s.counter++
	return strconv.Itoa(s.counter)
}

// soon undoes a mishap, at once or much later.
func (s *script) soon(undo func()) {
	s.After(s.delay(pick(s, 200*time.Millisecond, 3*time.Second, 30*time.Second)), undo)
}

// edit edits a release if it exists by then.
func (s *script) edit(name string, edits ...Edit) {
	if s.releases[name] != nil {
		s.Change(name, edits...)
	}
}

// editValues draws on few values, so that many edits are reverts.
func (s *script) editValues() {
	name := s.someSource()
	key := map[bool]string{true: "s", false: "v"}[name == shared]
	s.Put(name, fmt.Sprintf("%s: %d", key, s.random.IntN(3))+s.rollout)
}

// commit reaches the sources at once, and the releases later.
func (s *script) commit() {
	s.Commit(s.someSource(), "v: "+s.unique()+s.rollout, s.oneIn(2))
	s.soon(s.ApplyApps)
}

func (s *script) editCosmetically() {
	if name := s.someSource(); s.sources[name] != nil {
		s.Put(name, s.sources[name].content+pick(s, "", "\n# note"))
	}
}

func (s *script) breakValues() {
	name := s.someSource()
	s.sometimesRestore(name)
	s.Put(name, pick(s, badValues...))
}

func (s *script) deleteSource() {
	name := s.someSource()
	s.sometimesRestore(name)
	s.Delete(name)
}

func (s *script) sometimesRestore(name string) {
	if old := s.sources[name]; old != nil && !s.oneIn(3) {
		s.soon(func() { s.Put(name, old.content) })
	}
}

func (s *script) editLookup() { s.Put(lookup, "s: "+s.unique()) }

func (s *script) editElsewhere() { s.Put(pick(s, kubeConfig, "unrelated"), "s: "+s.unique()) }

func (s *script) flap() {
	name, period := s.someSource(), pick(s, 300*time.Millisecond, 3*time.Second)
	for i := range 6 {
		s.After(time.Duration(i)*period, func() { s.Put(name, "v: "+strconv.Itoa(i%2)) })
	}
}

func (s *script) suspend() {
	name := pick(s, s.cast...)
	s.edit(name, Suspend(true))
	if !s.oneIn(4) {
		s.soon(func() { s.edit(name, Suspend(false)) })
	}
}

func (s *script) editSpec() {
	name := pick(s, s.cast...)
	values := []byte(pick(s, `{}`, `{"v":0}`, `{"i":1}`))
	inline := func(hr *standin.HelmRelease) { hr.Spec.Values = values }
	s.edit(name, pick(s, inline, ValuesFrom(name), ValuesFrom(shared, name, extra+"?")))
}

func (s *script) relabel() {
	name := pick(s, s.cast...)
	s.edit(name, Label(pick(s, "", "disabled")))
	s.soon(func() { s.edit(name, Label("enabled")) })
}

func (s *script) recreate() {
	name := pick(s, s.cast...)
	s.edit(name, func(hr *standin.HelmRelease) { hr.DeletionTimestamp = new(metav1.NewTime(s.Now())) })
	s.soon(func() {
		s.Remove(name)
		s.soon(func() { s.Create(name, s.specs[name]...) })
	})
}

// request is flux reconcile, plain or with --force or --reset.
func (s *script) request() {
	token := "user-" + s.unique()
	with := pick(s, release.RequestedAt, release.ForceAt, release.ForceAt, release.ResetAt)
	s.edit(pick(s, s.cast...), Annotate(release.RequestedAt, token, with, token))
}

// tamper is a tool that strips our annotations, or puts back an old state.
func (s *script) tamper() {
	name := pick(s, s.cast...)
	if r := s.releases[name]; r != nil {
		old := r.Annotations[release.StateAnnotation]
		undo := pick(s, Annotate(release.StateAnnotation, old), Annotate(release.StateAnnotation, pick(s, "", "{", `{"version":9}`)),
			Annotate(release.StateAnnotation, "", release.RequestedAt, "", release.ForceAt, ""))
		s.soon(func() { s.edit(name, undo) })
	}
}

// interval is a reconcile of Flux's own, perhaps for a new chart.
func (s *script) interval() {
	if isNew := s.oneIn(3); isNew && s.Gate {
		s.SetChart(s.chart + 1)
	} else if isNew {
		s.do(func(w *World) { w.chart++ })
	}
	if name := pick(s, s.cast...); s.releases[name] != nil {
		s.Reconcile(name)
	}
}

func (s *script) outage() {
	s.do(func(w *World) { w.Outage = !w.Outage })
	s.notef("world: every Helm action fails: %t", s.Outage)
}

func (s *script) trouble() {
	name := pick(s, s.cast...)
	if s.SetTrouble(name, pick(s, Refused, RefusedOnce, BrokenLookup, NoRights)); !s.oneIn(3) {
		s.soon(func() { s.SetTrouble(name, NoTrouble) })
	}
}

// refusePatches is an admission policy that refuses the watcher's patches for up to a minute.
func (s *script) refusePatches() {
	s.refuse(true)
	s.After(s.delay(time.Minute), func() { s.refuse(false) })
}

func (s *script) refuse(refuse bool) {
	if s.RefusePatches != refuse {
		s.notef("world: the watcher's patches are refused: %t", refuse)
		s.RefusePatches, s.ableAt = refuse, s.elapsed+2*time.Minute // its back-off has yet to end
	}
}

func (s *script) restart() {
	s.Stop()
	s.soon(func() {
		if s.watcher == nil {
			s.Settings.DryRun = s.oneIn(10)
			s.Start()
		}
	})
}

func (s *script) cutWatches() {
	s.CutWatches()
	s.soon(s.Relist)
}

func (s *script) changeWeather() {
	lag := func() time.Duration { return pick(s, time.Millisecond, 50*time.Millisecond, 3*time.Second) }
	call := func() time.Duration { return pick(s, time.Millisecond, 20*time.Millisecond, 500*time.Millisecond) }
	risk := func() float64 { return pick(s, 0, 0, 0.3) }
	weather := Weather{
		ReleaseWatch: lag(), SourceWatch: lag(), Helm: lag(), FluxQueue: lag(),
		Request: call(), Reply: call(), Queue: call(),
		ReadFails: risk(), PatchFails: risk(), ReplyLost: risk(), DownloadFails: pick(s, 0, 0.4),
	}
	s.do(func(w *World) { w.Weather = weather })
	s.notef("weather: %+v", s.Weather)
}

func (s *script) membership() Edit {
	return Annotate(release.RolloutAnnotation, pick(s, "g", "g", "g", "g", "h", ""),
		release.WaveAnnotation, pick(s, "", "", "0", "2"), release.SoakAnnotation, pick(s, "", "", "10s"))
}

func (s *script) regroup() { s.edit(pick(s, s.cast...), s.membership()) }

func (s *script) editShared() {
	if s.oneIn(4) {
		s.sometimesRestore(shared)
		s.Put(shared, pick(s, "fail: true", "rollout: never"))
	} else {
		s.Put(shared, "s: "+s.unique()+s.rollout)
	}
}
