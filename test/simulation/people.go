package simulation

import (
	"slices"
	"strconv"
	"time"

	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// This file has what people and their clusters do to a fleet.

func (f *fleet) menu() []func(*fleet) {
	s := f.script
	menu := []func(*fleet){(*fleet).shipGood, (*fleet).shipBad}
	for range 1 + s.random.IntN(4) {
		menu = append(menu, pick(s,
			(*fleet).shipBad, (*fleet).shipOneByOne, (*fleet).revertAll, (*fleet).revertSome, (*fleet).pin, (*fleet).rotate, (*fleet).scale,
			(*fleet).shipWithSpec, (*fleet).shipChart, (*fleet).mistype, (*fleet).suspend, (*fleet).recreate, (*fleet).leave, (*fleet).reconcileByHand, (*fleet).approve,
			(*fleet).troubleOne, (*fleet).troubleOne, (*fleet).drift, (*fleet).hiccup, (*fleet).restart, (*fleet).cutWatches, (*fleet).refusePatches,
			(*fleet).loseRecord))
	}
	if slices.ContainsFunc(f.services, func(v *service) bool { return len(f.dependencies(f.releases[v.name])) > 0 }) {
		menu = append(menu, (*fleet).troubleOne)
	}
	if f.lookups {
		menu = append(menu, (*fleet).editLookup, (*fleet).editLookup)
	}
	if f.windows {
		menu = append(menu, (*fleet).freeze, (*fleet).approve, (*fleet).rotate, (*fleet).letTimePass)
	}
	return menu
}

// someone picks a release, and prefers the one that has most lately been upgraded, as a person on call would.
func (f *fleet) someone() *service {
	if i := slices.IndexFunc(f.services, func(v *service) bool { return v.name == f.lastStarted }); i >= 0 && f.oneIn(2) {
		return f.services[i]
	}
	return pick(f.script, f.services...)
}

func (f *fleet) setImage(image string, services ...*service) {
	for _, v := range services {
		f.images[v.imageFrom] = image
	}
	f.publish()
}

func (f *fleet) shipGood() {
	f.good = "good-" + f.unique()
	f.setImage(f.good, f.services...)
}

func (f *fleet) newBadImage() string { return pick(f.script, f.badImages...) + "-" + f.unique() }

func (f *fleet) shipBad() { f.setImage(f.newBadImage(), f.services...) }

// shipOneByOne edits the copies in any order, with seconds or minutes between them.
func (f *fleet) shipOneByOne() {
	image := f.newBadImage()
	if f.oneIn(2) {
		image = "good-" + f.unique()
		f.good = image
	}
	for _, i := range f.random.Perm(len(f.services)) {
		f.setImage(image, f.services[i])
		f.steps++
		f.Run(f.delay(pick(f.script, time.Second, 20*time.Second, 3*time.Minute)))
	}
}

// shipWithSpec changes a source and the spec at one time, so that Flux starts before the watcher can have heard.
func (f *fleet) shipWithSpec() {
	replicas := "1" + f.unique()
	for _, v := range f.services {
		v.replicas = replicas
	}
	pick(f.script, f.shipGood, f.shipBad)()
}

// shipChart has a new chart be built, good or bad, or takes a bad one back.
func (f *fleet) shipChart() {
	f.counter++
	switch {
	case f.chart != f.goodChart && f.oneIn(2):
		f.SetChart(f.goodChart)
	case f.oneIn(2):
		f.SetBadChart(f.counter)
	default:
		f.goodChart = f.counter
		f.SetChart(f.goodChart)
	}
}

func (f *fleet) scale() {
	f.someone().replicas = "1" + f.unique()
	f.publish()
}

func (f *fleet) revertAll() { f.setImage(f.good, f.services...) }

func (f *fleet) revertSome() { f.setImage(pick(f.script, f.good, "good-0"), f.someone()) }

func (f *fleet) pin() {
	f.someone().pin = pick(f.script, f.good, "good-0")
	f.publish()
}

func (f *fleet) rotate() {
	f.someone().password = f.unique()
	f.publish()
}

func (f *fleet) mistype() {
	v := f.someone()
	v.typo = !v.typo
	f.publish()
}

func (f *fleet) editLookup() {
	content := "ca: " + f.unique()
	for _, name := range []string{lookup, Production + "-" + lookup} {
		if f.sources[name] != nil {
			f.Put(name, content)
		}
	}
}

// keepChanging has one release's own source change every few seconds, to the end of the story.
func (f *fleet) keepChanging() {
	name, gap := f.someone().name, pick(f.script, 3*time.Second, 7*time.Second)
	f.notef("world: from now on, %s-tick changes every %s", name, gap)
	f.restless = name
	var edit func()
	edit = func() {
		f.steps++
		f.storeSource(name+"-tick", &configMap{content: tickKey + ": " + f.tickValue(), byHand: true})
		f.After(gap, edit)
	}
	edit()
}

// tickValue comes round, but too slowly for an edit to be a revert. That keeps the cache of merges small.
func (f *fleet) tickValue() string {
	f.ticks++
	return strconv.Itoa(f.ticks % 97)
}

func (f *fleet) suspend() {
	name := f.someone().name
	f.Change(name, Suspend(!f.releases[name].Spec.Suspend))
	if f.releases[name].Spec.Suspend && f.oneIn(2) {
		f.Run(f.delay(pick(f.script, 10*time.Second, 4*time.Minute)))
		f.Change(name, Suspend(false))
	}
}

func (f *fleet) recreate() {
	v := f.someone()
	f.Remove(v.name)
	f.Run(f.delay(pick(f.script, time.Second, time.Minute)))
	f.create(v)
}

// leave takes a member out of its group for good.
func (f *fleet) leave() {
	v := f.someone()
	leave := Annotate(release.RolloutAnnotation, "")
	v.spec = append(v.spec, leave)
	f.Change(v.name, leave)
}

func (f *fleet) reconcileByHand() {
	f.Change(f.someone().name, Annotate(release.RequestedAt, "user-"+f.unique()))
}

func (f *fleet) approve() { f.Approve(pick(f.script, f.services...).name) }

// freeze freezes a release or a Namespace, for some minutes or until it is lifted.
func (f *fleet) freeze() {
	until := pick(f.script, "true", f.Now().Add(time.Minute+f.delay(20*time.Minute)).Format(time.RFC3339))
	if name := f.someone().name; f.oneIn(2) {
		f.Change(name, Annotate(freezeAnnotation, until))
	} else {
		f.AnnotateNamespace(namespaceOf(name), freezeAnnotation, until)
	}
}

func (f *fleet) letTimePass() { f.Run(f.delay(period)) }

// troubleOne gives a release a cause of failure outside its values, and mostly a change to fail on.
func (f *fleet) troubleOne() {
	v := f.someone()
	f.SetTrouble(v.name, pick(f.script, Refused, Refused, RefusedOnce, BrokenLookup, NoRights))
	if !f.oneIn(3) {
		v.password = f.unique()
		f.publish()
	}
	if f.oneIn(2) {
		f.Run(f.delay(3 * time.Minute))
		f.SetTrouble(v.name, NoTrouble)
	}
}

func (f *fleet) drift() {
	name := f.someone().name
	f.notef("world: until all is mended, %s has drifted at each reconcile", name)
	f.releases[name].drifts = true
}

// hiccup restarts a pod once, which is ordinary life in a cluster.
func (f *fleet) hiccup() {
	name := f.someone().name
	f.notef("world: the pod of %s restarts", name)
	f.releases[name].hiccupAt = f.elapsed
}

func (f *fleet) refusePatches() {
	f.script.refusePatches()
	pick(f.script, f.shipGood, f.shipBad)()
}

func (f *fleet) restart() {
	f.Stop()
	f.soon(func() {
		if f.watcher == nil {
			f.Start()
		}
	})
}

// loseRecord deletes the RolloutGroup, often while no watcher runs.
func (f *fleet) loseRecord() {
	if f.oneIn(2) {
		f.restart()
	}
	f.SetGroup("g", nil)
}
