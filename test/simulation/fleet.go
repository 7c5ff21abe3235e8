package simulation

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/test/standin"
)

// patience is the bound on time: it outlasts Flux's longest back-off, the watcher's bounded waits, and a soak on each member.
const patience = 45 * time.Minute

// fleet is a random story of gated releases, and of the people who run them. The watcher has its default flags,
// and each change has a value of its own, so the oracles know which change a release has got.
type fleet struct {
	*script
	services []*service
	// images has the image of each source or release that sets one, and good the last good one that went to all.
	images map[string]string
	good   string
	// goodChart is the minor version of the last good chart.
	goodChart int
	// badImages are the kinds that this fleet can tell from good ones.
	badImages []string
	// These say what the story has. In each, a few things only can happen, so that those meet often.
	fromGit, windows, lookups bool
	// failsTests means that the tests of every release fail, and are ignored. Those releases are healthy.
	failsTests bool
	rollout    int
	// steps counts what has happened, for the bound on requests, and ticks the edits of a restless source.
	steps, ticks int
}

// service is one release as its owners want it.
type service struct {
	name string
	spec []Edit
	// imageFrom is the source that has its image, or its own name for inline values.
	imageFrom          string
	pin                string
	replicas, password string
	typo               bool
}

// PlayFleet runs the story of a fleet that a seed stands for, and returns the world.
// Prepare, if set, gets it before anything has happened.
func PlayFleet(seed uint64, prepare func(*World)) *World {
	f := &fleet{script: newScript(seed), images: map[string]string{}, good: "good-0"}
	if prepare != nil {
		prepare(f.World)
	}
	f.configure()
	f.populate()
	menu := f.menu()
	f.Start()
	f.Run(30 * time.Second)
	f.notef("the story begins")
	if !f.fromGit && !f.windows && f.oneIn(5) {
		f.keepChanging()
	}
	for range 1 + f.random.IntN(8) {
		f.steps++
		pick(f.script, menu...)(f)
		f.Run(f.delay(pick(f.script, time.Second, 10*time.Second, time.Minute, time.Minute, 5*time.Minute, 15*time.Minute)))
	}
	f.stopFaults()
	limit := patience
	if f.windows { // each release may need a window of its own, and one more for a change that came too late for the first
		limit += time.Duration(2*len(f.services)) * period
	}
	if f.await(f.owing, pick(f.script, 3*time.Minute, 3*time.Minute, 12*time.Minute), limit) {
		f.checkClaims()
	}
	f.mend()
	f.awaitRecovery(limit)
	f.checkRequests()
	return f.World
}

func (f *fleet) configure() {
	s := f.script
	f.staged, f.Gate = true, true
	f.Settings = Defaults()
	f.Settings.RolloutParallel, f.Settings.WakeKustomizations = pick(s, 1, 2, 4, 4), s.oneIn(4)
	f.fromGit, f.windows, f.lookups, f.rollout = s.oneIn(3), s.oneIn(5), s.oneIn(4), pick(s, 0, 2, 20)
	f.Flux = standin.Options{RequeueDependency: 30 * time.Second}
	if f.windows { // hours pass
		f.Flux.RequeueDependency = 3 * time.Minute
	}
	lag := func() time.Duration { return pick(s, time.Millisecond, 50*time.Millisecond, 500*time.Millisecond) }
	call := func() time.Duration { return pick(s, time.Millisecond, 20*time.Millisecond, 100*time.Millisecond) }
	f.Weather = Weather{ReleaseWatch: lag(), SourceWatch: lag(), Helm: lag(), FluxQueue: lag(), Request: call(), Reply: call(), Queue: call()}
	f.notef("settings: parallel=%d git=%t rollouts take %d s", f.Settings.RolloutParallel, f.fromGit, f.rollout)
	f.tracef("weather: %+v", f.Weather)
}

// common returns the part of the spec that all releases of a fleet have.
func (f *fleet) common() []Edit {
	s := f.script
	soak, tests := pick(s, "", "", "45s", "2m"), pick(s, standin.Test{}, standin.Test{}, standin.Test{Enable: true}, standin.Test{Enable: true, IgnoreFailures: true})
	f.badImages = []string{imageRefused, imageRefused, imageHangs, imageUnusable}
	if soak != "" {
		f.badImages = append(f.badImages, imageCrashes, imageCrashes)
	}
	if f.failsTests = tests.IgnoreFailures; tests.Enable && !tests.IgnoreFailures {
		f.badImages = append(f.badImages, imageUntrue, imageUntrue)
	}
	interval := pick(s, 20*time.Second, 2*time.Minute, 10*time.Minute, 10*time.Minute)
	if f.windows {
		interval = max(interval, 5*time.Minute)
	}
	remediation := pick(s, Remediate(0, ""), Remediate(0, ""), Remediate(1, ""), Remediate(2, ""), RetryOnFailure(5*time.Minute))
	return []Edit{Interval(interval), remediation, Annotate(release.SoakAnnotation, soak), func(hr *standin.HelmRelease) {
		hr.Spec.Test, hr.Spec.DriftDetection.Mode = tests, "enabled"
	}}
}

func (f *fleet) populate() {
	s := f.script
	names := []string{"a", "b", "c", "d", "e"}[:pick(s, 2, 2, 3, 3, 4, 5)]
	if s.oneIn(4) {
		names = append(names[:len(names)-1], Production+"-"+names[len(names)-1])
		for _, namespace := range []string{Namespace, Production} {
			if !s.oneIn(4) {
				f.AnnotateNamespace(namespace, sharedAnnotation, "g")
			}
		}
	}
	// Kustomizations and dependencies follow this order, and the waves need not.
	s.random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	common, layout, dependencies := f.common(), pick(s, "shared", "copies", "copies", "inline"), s.oneIn(2)
	for i, name := range names {
		v := &service{name: name, replicas: "1", password: "0", spec: slices.Clone(common)}
		prefix := strings.TrimSuffix(name, name[len(name)-1:])
		v.imageFrom = map[string]string{"shared": prefix + shared, "copies": name + "-copy", "inline": name}[layout]
		f.images[v.imageFrom] = f.good
		sources := slices.Compact([]string{v.imageFrom, name, name + "-tick?"})
		v.spec = append(v.spec, ValuesFrom(sources...), f.place(i))
		if f.lookups && f.sources[prefix+lookup] == nil {
			f.Put(prefix+lookup, "ca: 0")
		}
		if f.lookups {
			v.spec = append(v.spec, Annotate(release.AlsoWatchAnnotation, "ConfigMap/"+prefix+lookup))
		}
		if dependencies && i > 0 && !s.oneIn(3) {
			v.spec = append(v.spec, DependsOn(names[s.random.IntN(i)]))
		}
		if f.fromGit {
			v.spec = append(v.spec, AppliedBy(f.assign(v).name))
		}
		f.services = append(f.services, v)
	}
	if f.windows && s.oneIn(3) { // it overlaps each window of a release
		f.AnnotateNamespace(Namespace, windowAnnotation, everyPeriod(10*time.Minute, 75*time.Minute))
	}
	f.publish()
	f.Run(5 * time.Second)
	for _, v := range f.services {
		f.create(v)
	}
	f.await(func() []Violation { // the first installs need no watcher
		if name := slices.IndexFunc(f.services, func(v *service) bool { return f.releases[v.name].installedAt == 0 }); name >= 0 {
			return []Violation{violation("the fleet was never installed")}
		}
		return nil
	}, time.Second, patience)
}

// place puts a release in a group, and gives it a window. The first may stay outside of all that.
func (f *fleet) place(i int) Edit {
	s := f.script
	group, wave, window := pick(s, "g", "g", "g", "g", "g", "g", "g", "h"), pick(s, "", "", "0", "2"), ""
	if i == 0 && s.oneIn(4) || f.windows && s.oneIn(3) {
		group = ""
	}
	if f.windows && !s.oneIn(4) {
		from := pick(s, 5*time.Minute, 35*time.Minute, 65*time.Minute)
		window = everyPeriod(from, from+15*time.Minute)
	}
	return Annotate(release.RolloutAnnotation, group, release.WaveAnnotation, wave, windowAnnotation, window)
}

// assign gives a release and its sources to a Kustomization: the last one, or a new one that may depend on that.
// No release depends on one that is applied later, which would be a deadlock without any watcher.
func (f *fleet) assign(v *service) *kustomization {
	s, repo := f.script, &f.repository
	var k *kustomization
	if n := len(repo.kustomizations); n > 0 {
		k = repo.kustomizations[n-1]
	}
	if k == nil || !s.oneIn(3) {
		k = f.addKustomization(fmt.Sprint("k", len(repo.kustomizations)+1), !s.oneIn(4), pick(s, 2*time.Minute, 5*time.Minute), pick(s, k, k, k, nil))
	}
	if repo.owners[v.name] = k; repo.owners[v.imageFrom] == nil {
		repo.owners[v.imageFrom] = k
	}
	return k
}

func (f *fleet) create(v *service) {
	head := f.files()
	if k := f.repository.owners[v.name]; k != nil { // its Kustomization makes it, with its sources
		f.apply(head, k)
		f.apply(head, f.repository.owners[v.imageFrom])
	}
	f.Create(v.name, append(slices.Clone(v.spec), Inline(head.inline[v.name]))...)
}

func (f *fleet) files() files {
	next := files{map[string]string{}, map[string]string{}}
	for _, v := range f.services {
		image := v.pin
		if v.imageFrom != v.name {
			next.sources[v.imageFrom] = "image: " + f.images[v.imageFrom]
		} else if image == "" {
			image = f.images[v.name]
		}
		if next.sources[v.name] = "password: " + v.password; v.typo {
			next.sources[v.name] = "password: [oops"
		}
		next.inline[v.name] = fmt.Sprintf(`{"replicas":%s,"rollout":%d%s}`, v.replicas, f.rollout, map[bool]string{true: `,"failTest":true`}[f.failsTests])
		if image != "" {
			next.inline[v.name] = fmt.Sprintf(`{"image":%q,%s`, image, next.inline[v.name][1:])
		}
	}
	return next
}

// publish makes what the owners want known: by a commit, or by applying it by hand.
func (f *fleet) publish() {
	if f.fromGit {
		f.notef("user: commit %d has the images %v", f.git.commits+1, f.images)
		f.push(f.files())
	} else {
		f.apply(f.files(), nil)
	}
}

func (f *fleet) stopFaults() {
	f.Run(time.Minute) // what was to be undone soon has been
	f.notef("faults stop")
	f.refuse(false)
	if f.watcher == nil {
		f.Start()
	}
	f.Relist()
}

// mend does all that people must do for every release to come right.
func (f *fleet) mend() {
	for _, namespace := range []string{Namespace, Production} {
		if f.namespaces[namespace][freezeAnnotation] == "true" {
			f.AnnotateNamespace(namespace, freezeAnnotation, "")
		}
	}
	if f.chart != 0 { // a chart that a member has failed with may stay barred, whatever the cause was
		f.counter++
		f.SetChart(f.counter)
	}
	uniform := true
	for _, v := range f.services {
		f.SetTrouble(v.name, NoTrouble)
		f.releases[v.name].drifts = false // Flux swallows each force for as long as it finds drift
		if r := f.releases[v.name]; r.Spec.Suspend || r.Annotations[freezeAnnotation] == "true" {
			f.Change(v.name, Suspend(false), Annotate(freezeAnnotation, ""))
		}
		uniform = uniform && v.pin == "" && !v.typo && f.images[v.imageFrom] == f.good
		v.pin, v.typo = "", false
		if f.dropped(v.replicas) {
			v.replicas, uniform = "1"+f.unique(), false
		}
	}
	switch {
	case uniform:
	case f.failed[f.good] || f.oneIn(2): // a change that has failed may stay barred, whatever the cause was
		f.setImage("good-"+f.unique(), f.services...)
	default:
		f.setImage(f.good, f.services...)
	}
}

// dropped reports whether a member has tried a number of replicas that its owners no longer want. That may stay barred for the others.
func (f *fleet) dropped(replicas string) bool {
	return replicas != "1" && slices.ContainsFunc(f.trials[change{"replicas", replicas}], func(t trial) bool {
		return slices.ContainsFunc(f.services, func(v *service) bool { return v.name == t.by.Name && v.replicas != replicas })
	})
}

// checkRequests bounds the triggers of a whole story. Each step may cost a release its own, one for a dependency, and a repeat.
func (f *fleet) checkRequests() {
	for _, name := range f.names() {
		if r := f.releases[name]; r.requests > 3*f.steps+maxRequestsToRecover {
			f.violate("hot loop: %s had %d triggers in a story of %d steps", name, r.requests, f.steps)
		}
	}
}
