package schedule

import (
	"crypto/sha256"
	"fmt"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/decide/change"
	"github.com/values-watcher/values-watcher/internal/decide/plan"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// noon is on a Monday.
var noon = time.Date(2030, 1, 7, 12, 0, 0, 0, time.UTC)

func key(name string) release.Key { return release.Key{Namespace: "apps", Name: name} }

// world is a Cluster, with a trigger of the release web.
type world struct {
	Trigger
	flags     decide.Settings
	releases  map[release.Key]*release.Release
	standings map[release.Key]decide.Standing
	staleAt   map[release.Key]time.Time
	views     map[release.Key]source.View
	seats     map[release.Key]Seat
	git       *gitops.Catalog
	woken     []string
}

// given is one thing that sets a world apart from one in which a healthy release has new values, and nothing holds them.
type given func(*world)

func newWorld(givens ...given) *world {
	w := &world{
		flags:    decide.Settings{Debounce: 2 * time.Second, DependencyWait: 10 * time.Minute, RevisionWait: 5 * time.Minute, RolloutParallel: 2},
		releases: map[release.Key]*release.Release{}, standings: map[release.Key]decide.Standing{}, staleAt: map[release.Key]time.Time{},
		views: map[release.Key]source.View{}, seats: map[release.Key]Seat{}, git: gitops.NewCatalog(),
	}
	w.Scheduler = New(&w.flags, fakeCluster{w}, func(key release.Key) { w.woken = append(w.woken, key.Name) })
	w.Now, w.Decision = noon, decide.Decision{Rule: "changed", Action: decide.Request, Reason: decide.Changed}
	w.Facts = editOf(w.add("web"))
	w.apply(givens...)
	return w
}

func (w *world) apply(givens ...given) {
	for _, apply := range givens {
		apply(w)
	}
}

// add makes a release that is watched, Ready and up to date.
func (w *world) add(name string) *release.Release {
	rel := &release.Release{Key: key(name), Version: release.V2, Generation: 1, ActionTimeout: time.Minute, Status: release.Status{
		ObservedGeneration: 1, AttemptedGeneration: 1, AttemptedDigest: "sha256:earlier",
		Ready: release.Condition{Status: "True"}, Latest: release.Revision{Number: 1, Deployed: true},
	}}
	w.releases[rel.Key], w.standings[rel.Key] = rel, decide.Standing{Watched: true, Progress: decide.Deployed}
	return rel
}

// editOf returns the facts of a release whose ConfigMap shared has changed.
func editOf(rel *release.Release) *decide.Facts {
	f := &decide.Facts{Release: rel, Watched: true, Sources: source.View{reading("shared")}, Values: values.Compute(rel, nil, values.Limit)}
	f.Changed, f.ChangedKeys, f.Pending = true, f.Sources, change.Set{1}
	return f
}

func reading(name string) source.Reading {
	id := source.ID{Kind: source.ConfigMap, Namespace: "apps", Name: name}
	return source.Reading{Use: source.Use{ID: id, Key: "values.yaml", Role: source.Values}, ReadAt: noon.Add(-time.Second)}
}

// admit asks the scheduler about a fresh copy of the trigger, as each reconcile does.
func (w *world) admit() Answer {
	trigger := w.Trigger
	return w.Admit(&trigger)
}

// admitAt does so a while after noon.
func (w *world) admitAt(sinceNoon time.Duration, givens ...given) Answer {
	w.Now = noon.Add(sinceNoon)
	w.apply(givens...)
	return w.admit()
}

type fakeCluster struct{ w *world }

func (c fakeCluster) Release(key release.Key) (*release.Release, bool) {
	rel, read := c.w.releases[key]
	return rel, read
}

func (c fakeCluster) Standing(key release.Key) (decide.Standing, time.Time) {
	return c.w.standings[key], c.w.staleAt[key]
}

func (c fakeCluster) Sources(key release.Key) source.View { return c.w.views[key] }
func (c fakeCluster) Git() *gitops.Catalog                { return c.w.git }

func (c fakeCluster) Seat(key release.Key) *Seat {
	if seat, member := c.w.seats[key]; member {
		return &seat
	}
	return nil
}

// The kinds of trigger.
func asFix(w *world)    { w.Standing.Broken = true }
func asRevert(w *world) { w.Reverts = true }
func approved(w *world) { w.Approved = true }
func begun(w *world)    { w.Begun = true }
func firstInstall(w *world) {
	w.Release.Status = release.Status{Reconciling: w.Release.Status.Reconciling}
}

func asNudge(w *world) {
	sameValues(w)
	w.Decision = decide.Decision{Rule: "gate", Action: decide.Request, Reason: decide.Dependency}
}

func sameValues(w *world) {
	w.Release.Status.AttemptedDigest = fmt.Sprintf("sha256:%x", sha256.Sum256(nil))
}

func byRule(rule decide.Rule, action decide.Action, reason decide.Reason) given {
	return func(w *world) { w.Decision = decide.Decision{Rule: rule, Action: action, Reason: reason} }
}

// The settings.
func policyOf(settings ...string) release.Policy {
	annotations := map[string]string{}
	for i := 0; i < len(settings); i += 2 {
		annotations[settings[i]] = settings[i+1]
	}
	return release.ParsePolicy("apps", nil, annotations)
}

func annotated(settings ...string) given {
	return func(w *world) { w.Release.Policy = policyOf(settings...) }
}

func inNamespace(annotation, value string) given {
	return func(w *world) {
		w.Release.Policy.Namespace = release.NewNamespace("apps", nil, map[string]string{annotation: value})
	}
}

var (
	frozen       = annotated(release.FreezeAnnotation, "true")
	closedWindow = annotated(release.WindowAnnotation, "Mon 14:00-15:00 UTC")
	inGroup      = annotated(release.RolloutAnnotation, "shop")
)

func noDependencyWait(w *world) { w.flags.DependencyWait = 0 }
func noRevisionWait(w *world)   { w.flags.RevisionWait = 0 }

// The release's clocks.
func overBurst(w *world)     { w.FreeAt = noon.Add(time.Minute) }
func patchFailed(w *world)   { w.RetryAt = noon.Add(time.Second) }
func newStatus(w *world)     { w.StatusAt, w.SettledAt = noon, noon.Add(time.Second/2) }
func settledStatus(w *world) { w.StatusAt = noon }

// What Flux is doing.
func requested(w *world) { w.Release.Tokens.Requested = "token" }

func forceInHand(w *world) {
	w.Release.Tokens = release.Tokens{Requested: "token", Force: "token"}
	w.Release.Status.Handled.Force = "token"
}

func preparing(w *world) {
	w.Release.Status.Reconciling = release.Condition{Status: "True", Since: noon.Add(-10 * time.Second)}
	w.Release.Status.Step = release.StepPrerequisites
}

func upgrading(w *world) {
	preparing(w)
	w.Release.Status.Step, w.Release.Status.Ready.Status = release.StepUpgrade, "Unknown"
}

func rollsBack(w *world) { w.Release.Upgrade.Retries = 1 }

func withChart(artifact release.Artifact) given {
	return func(w *world) {
		w.Release.Artifact, w.Release.Chart = &artifact, release.ChartObject{Kind: release.KindHelmChart, Key: key("chart")}
	}
}

func gated(w *world)    { w.Release.Gated = true }
func newChart(w *world) { withChart(release.Artifact{Revision: "2"})(w); w.NewChart = true }

// The dependency db.
func dependsOnDB(w *world) {
	w.Release.DependsOn = []release.Key{key("db")}
	w.add("db")
}

// throughCache has web depend on db by way of a release that needs nothing.
func throughCache(w *world) {
	w.add("cache").DependsOn, w.Release.DependsOn = w.Release.DependsOn, []release.Key{key("cache")}
}

func dbIs(standing decide.Standing) given {
	return func(w *world) {
		standing.Watched = true
		w.standings[key("db")] = standing
	}
}

var (
	dbChanges = dbIs(decide.Standing{Progress: decide.Requested})
	dbFailed  = dbIs(decide.Standing{Progress: decide.Failed, Broken: true, Final: true})
)

func dbShares(w *world)    { w.views[key("db")] = source.View{reading("shared")} }
func dbUnread(w *world)    { delete(w.releases, key("db")); dbUnwatched(w) }
func dbUnwatched(w *world) { delete(w.standings, key("db")) }
func dbUnready(w *world)   { w.releases[key("db")].Status.ObservedGeneration = 0 }

func dbStalled(w *world) {
	status := &w.releases[key("db")].Status
	status.Ready = release.Condition{Status: "False", Reason: release.ReasonUpgradeFailed, Since: noon}
	status.Stalled = release.Condition{Status: "True", Reason: release.ReasonRetriesExceeded}
}

// dbWaits gives db a trigger of its own, and these settings.
func dbWaits(settings ...string) given {
	return func(w *world) {
		db := w.releases[key("db")]
		db.Policy = policyOf(settings...)
		dbIs(decide.Standing{Progress: decide.Waiting})(w)
		w.Admit(&Trigger{Facts: editOf(db), Decision: w.Decision, Now: w.Now})
	}
}

// The group shop.
func seated(verdict plan.Verdict) given {
	return func(w *world) {
		verdict.Member = &plan.Member{Pending: w.Pending}
		w.seats[key("web")] = Seat{Group: release.GroupID{Namespace: "apps", Name: "shop"}, Verdict: &verdict}
	}
}

func planWaits(wait plan.MemberWait) given {
	wait.On = plan.Ref(key("canary"))
	return seated(plan.Verdict{MemberWait: wait})
}

func changeSeat(change func(*Seat)) given {
	return func(w *world) {
		seat := w.seats[key("web")]
		change(&seat)
		w.seats[key("web")] = seat
	}
}

var (
	halted   = planWaits(plan.MemberWait{Reason: plan.Halt, Detail: "has failed", Refused: true})
	follows  = planWaits(plan.MemberWait{Reason: plan.Follow})
	itsTurn  = seated(plan.Verdict{Go: true})
	recorded = changeSeat(func(s *Seat) { s.Granted = true })
)

// Git. The Kustomization config has brought the edit with the commit bbbbbbb, and releases, which applies web, is one behind.
func halfACommit(w *world) {
	for i, commit := range []string{"aaaaaaa", "bbbbbbb"} {
		w.setGit(gitops.KindRepository, "fleet", `url: "https://git.example/fleet", ref: {branch: main}`,
			fmt.Sprintf(`artifact: {revision: "main@sha1:%s", lastUpdateTime: "2030-01-07T11:00:0%dZ"}`, commit, i))
	}
	w.apply(applies("releases", "aaaaaaa"), applies("config", "bbbbbbb"))
	w.Release.AppliedBy = new(key("releases"))
	w.Sources[0].Last.AppliedBy, w.Sources[0].Last.Writer = new(key("config")), source.FluxWriter
}

func applies(kustomization, commit string) given {
	return func(w *world) {
		w.setGit(gitops.KindKustomization, kustomization, "sourceRef: {kind: GitRepository, name: fleet}",
			fmt.Sprintf(`lastAttemptedRevision: "main@sha1:%[1]s", lastAppliedRevision: "main@sha1:%[1]s"`, commit))
	}
}

func (w *world) setGit(kind, name, spec, status string) {
	var object gitops.Resource
	if err := yaml.Unmarshal(fmt.Appendf(nil, "{metadata: {namespace: apps, name: %s}, spec: {%s}, status: {%s}}", name, spec, status), &object); err != nil {
		panic(err)
	}
	w.git.Set(object.Entry(kind))
}
