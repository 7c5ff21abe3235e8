package explain_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/values-watcher/values-watcher/internal/command/rollouts"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/test/harness"
	"github.com/values-watcher/values-watcher/test/manual"
	"github.com/values-watcher/values-watcher/test/proxy"
)

// group installs a canary and two further members that share sources, and starts a watcher.
func (u user) group(canary ...string) {
	u.T.Helper()
	u.Values("common", "name: good")
	u.Source("Secret/db", "values.yaml", "pw: old")
	members := []string{"canary", "eu", "us"}
	u.Each(len(members), func(i int) {
		patches := []string{harness.From("ConfigMap/common", "Secret/db"), harness.Setting("rollout", "shop")}
		if i == 0 {
			patches = slices.Concat(patches, canary, []string{harness.Setting("wave", "0")})
		}
		u.installed(members[i], patches...)
	})
	u.Watch("--debounce=1s")
	for _, name := range members {
		u.awaitState(name, "recorded", hasRecord)
	}
}

// awaitOutput waits until a command prints all of these, but for padding and with any time as AGE.
func (u user) awaitOutput(command string, wanted ...string) {
	u.T.Helper()
	u.Await(func() error {
		text := anAge.ReplaceAllString(u.output(0, strings.Fields(command)...), "AGE")
		missing := slices.IndexFunc(wanted, func(want string) bool { return !strings.Contains(text, want) })
		return harness.Unless(missing < 0, "%q is not in:\n%s", wanted[max(missing, 0)], text)
	})
}

var anAge = regexp.MustCompile(`\b(\d+[smh])+\b`)

func TestRolloutsShowsAHaltAndWhatToDoAboutIt(t *testing.T) {
	u := newUser(t)
	u.has(u.output(0, "rollouts"), "No rollouts found")
	u.group()
	u.awaitOutput("rollouts", u.Namespace+"/shop: 3 done", "not enforced", "No change is on its way")

	u.Values("common", "name: NOT_VALID")

	u.awaitOutput("rollouts", "1 failed, 2 pending", "Halted: name\ncanary failed\neu, us waiting AGE for "+u.Namespace+"/canary, which has failed",
		"Correct or revert", "values-watcher explain canary -n", "values-watcher approve eu -n")
	stdout, _ := u.run(0, "rollouts", "-A", "-o", "json")
	var all rollouts.Rollouts
	u.Must(json.Unmarshal([]byte(stdout), &all))
	var steps []string
	for _, g := range all.Groups {
		if g.Namespace == u.Namespace && !g.Enforced && g.Changes[0].Halted {
			for _, step := range g.Changes[0].Steps {
				steps = append(steps, string(step.State)+" "+step.Hold)
			}
		}
	}
	if want := []string{"failed ", "waiting halted", "waiting halted"}; !slices.Equal(steps, want) {
		t.Errorf("the steps are %q, want %q", steps, want)
	}
	u.lacks(regexp.MustCompile(`"(since|until)": null`).ReplaceAllString(stdout, ""), "null", "NOT_VALID")

	u.has(stdout, `"phase": "Halted"`, `"commit": ""`)
}

const rolloutGroups = "rolloutgroups.valueswatcher.dev"

func TestWhoMayNotReadSecretsIsToldOfATurnAndOfAHalt(t *testing.T) {
	u := newUser(t)
	u.group(harness.Setting("soak", "1h"))
	viewer := u.viewer()
	u.grant(u.Namespace, "helmreleases."+release.Group, "watch")
	u.Values("common", "name: better")
	u.awaitState("eu", "held for its turn", heldFor("rollout"))

	u.has(viewer.output(1, "rollouts"), "cannot list", "rolloutgroups")
	coarse := viewer.output(0, "explain", "eu")
	u.has(coarse, "waiting for its turn in the rollout shop")
	u.lacks(coarse, "/canary", "rolloutgroups")
	u.has(viewer.output(1, "wait", "eu", "--timeout=3s"), "eu waiting the watcher holds its trigger, waiting for its turn", "timed out")

	u.grant(u.Namespace, rolloutGroups, "list")
	viewer.awaitOutput("explain eu", "after "+u.Namespace+"/canary", "values-watcher explain canary")
	u.has(viewer.output(1, "approve", "eu"), "eu will change:\nname\n", "its values, since a source could not be read")

	u.Values("common", "name: NOT_VALID")
	u.awaitState("eu", "halted", heldFor("halted"))
	viewer.awaitOutput("rollouts", "1 failed, 2 pending (Halted)", "Halted: name\n")
	u.has(viewer.output(0, "status"), "canary, which has failed")
	u.has(viewer.output(2, "wait", "eu"), "eu failed", "canary, which has failed")

	through := u.Proxy(u.config)
	counted := user{u.World, through.Config}
	u.lacks(counted.output(0, "rollouts"), "Not checked")
	if reads := len(through.Requests("", "secrets")) + len(through.Requests("", "configmaps")); reads > 0 {
		t.Errorf("rollouts has made %d reads of sources", reads)
	}
}

func TestWaitDoesNotFailForAHaltThatTheFixHasJustEnded(t *testing.T) {
	u := newUser(t)
	u.Values("common", "name: good")
	u.installed("db", harness.From("ConfigMap/common"))
	u.installed("web", harness.From("ConfigMap/common"), "spec: {dependsOn: [{name: db}]}", harness.Setting("debounce", "4s"))
	u.Watch()
	u.Values("common", "name: NOT_VALID")
	u.awaitState("web", "held for db", heldFor("failed-dependency"))
	u.has(u.output(2, "wait", "web"), "web failed")

	u.Values("common", "name: fixed")
	u.output(0, "wait", "web")
}

func TestMembersAreStuckAndSayWhyWhileTheirRecordCannotBeWritten(t *testing.T) {
	u := newUser(t)
	u.Values("common", "a: 1")
	u.installed("web", harness.From("ConfigMap/common"), harness.Setting("rollout", u.Namespace))
	u.has(u.output(0, "rollouts"), "No rollouts found", "the rollout "+u.Namespace+" of "+u.Namespace+"/web: no record lists them")
	withoutCRD := func(config *rest.Config) *proxy.Proxy {
		through := u.Proxy(config)
		through.SetFault(proxy.On("", "rolloutgroups", proxy.Refuse(http.StatusNotFound)))
		return through
	}
	u.Start(withoutCRD(u.Shipped())).AwaitReady()
	u.Values("common", "a: 2")

	lacking := user{u.World, withoutCRD(u.config).Config}
	u.has(lacking.explain("web", "Held!", "ValuesNotApplied", "NoGate"), "RolloutGroup", "CRD")
	u.has(lacking.output(2, "wait", "web"), "RolloutGroup")
	u.has(lacking.output(1, "rollouts"), "the CRD rolloutgroups.valueswatcher.dev is not installed")
	u.Patch("web", "metadata: {annotations: {valueswatcher.dev/rollout: null}}")
	u.has(lacking.output(0, "rollouts"), "No rollouts found")
}

func TestMemberIsStuckInACycleThatOnlyAPersonCanBreak(t *testing.T) {
	u := newUser(t)
	for _, name := range []string{"db", "web"} {
		u.Values(name, "name: out-"+name)
	}
	u.installed("db", harness.From("ConfigMap/db"), harness.Setting("rollout", u.Namespace))
	u.installed("web", harness.From("ConfigMap/web"), harness.Setting("rollout", u.Namespace), "spec: {dependsOn: [{name: db}]}")
	u.WatchGated()
	for _, name := range []string{"db", "web"} {
		u.awaitState(name, "recorded", hasRecord)
	}
	u.Values("web", "name: NOT_VALID")
	u.AwaitStalled("web")
	u.Values("db", "name: NOT_VALID")
	u.AwaitRelease("db", "held", func(rel *release.Release) bool { return rel.Held })
	u.Patch("db", "spec: {values: {replicas: 2}}") // with a held spec, db is not Ready for its dependents
	u.Values("web", "name: fixed")
	u.AwaitEvent("db", "WaitCycle")

	u.has(u.output(2, "explain", "db", "--check"), "Held (stuck)", "whose next change cannot come until this release is Ready")
}

func TestRolloutsShowsASoakAndNoTextOfASecret(t *testing.T) {
	u := newUser(t)
	u.group(harness.Setting("soak", "1h"))

	u.Source("Secret/db", "values.yaml", "{pw: "+password+", token:"+password+"}")

	u.awaitOutput("rollouts", "Change: (in Secret/db key values.yaml)\n", "canary soaking AGE, AGE left", "eu, us waiting AGE for its turn in the rollout shop, after "+u.Namespace+"/canary")
	u.awaitOutput("explain eu", "values-watcher approve eu -n "+u.Namespace, "not enforced")
}

func TestAPlannedWaitIsNamedWithItsEndAndIsNotStuck(t *testing.T) {
	u := newUser(t)
	u.Values("common", "a: 1")
	u.installed("web", harness.From("ConfigMap/common"))
	opens := time.Now().UTC().Add(3 * time.Hour).Truncate(time.Hour)
	window := fmt.Sprintf("Mon-Sun %s-%s", opens.Format("15:04"), opens.Add(time.Hour).Format("15:04"))
	u.annotateNamespace("window", window)
	u.Values("common", "a: 2")
	named := []string{"the window ", " on the Namespace " + u.Namespace + ", until " + opens.Format(time.RFC3339), "not enforced"}
	approve := "values-watcher approve web -n " + u.Namespace

	u.has(u.explain("web", "Held", "ValuesNotApplied", "NoGate"), append(named, approve, "The change goes in")...)
	u.has(u.output(0, "status", "--check"), named...)
	u.has(u.output(1, "wait", "web", "--timeout=5s"), append(named, approve)...)
	u.has(u.viewer().output(0, "explain", "web"), "the Namespace "+u.Namespace+", which may have a window or a freeze")

	u.annotateNamespace("window", "at night")
	u.has(u.explain("web", "Held!", "BadSetting!", "ValuesNotApplied"), "where the Namespace is defined")
}

func TestWhoMayNotReadTheNamespaceIsNotToldThatAReleaseIsUnwatched(t *testing.T) {
	u := newUser(t)
	u.installed("web", harness.Unlabelled)
	u.Apply(namespace(u.Namespace, optedIn))
	u.awaitRow("web yes no True")

	viewer := u.viewer()
	text := viewer.output(0, "explain", "web") + viewer.output(0, "status")
	u.has(text, "Watched: unknown", "web unknown no", "whether the Namespace "+u.Namespace+" opts its releases in")
	u.lacks(text, "NotWatched", "not watched")
}

func TestAMemberIsToldOfItsGroupsNameInAnotherNamespace(t *testing.T) {
	u := newUser(t)
	other := user{u.Neighbour(), u.config}
	for _, each := range []user{u, other} {
		each.installed("web", harness.Setting("rollout", u.Namespace))
	}
	u.has(u.explain("web", "NoGate", "RolloutNotShared"), "also stands in "+other.Namespace, release.SharedRolloutsAnnotation)
	u.annotateNamespace("shared-rollouts", u.Namespace)
	u.explain("web", "NoGate", "RolloutNotShared")
	other.annotateNamespace("shared-rollouts", u.Namespace)
	u.explain("web", "NoGate")
	u.Watch()
	u.awaitOutput("rollouts", u.Namespace+" (shared): 2 done")
	other.awaitOutput("rollouts", u.Namespace+" (shared): 2 done")

	viewer := u.viewer()
	u.grant(u.Namespace, rolloutGroups, "list")
	u.has(viewer.output(0, "rollouts"), "No rollouts found", "a shared group's record in the watcher's namespace: you may not read it")
	u.grant("flux-system", rolloutGroups, "list")
	u.has(viewer.output(0, "rollouts"), u.Namespace+" (shared): 2 done")
	u.lacks(user{u.Neighbour(), u.config}.output(0, "rollouts"), "shared")
}

func TestExplainQuotesTheWatcherOnAHoldThatItCannotStore(t *testing.T) {
	u := newUser(t)
	u.Values("common", "a: 1")
	u.installed("web", harness.From("ConfigMap/common"))
	through := u.Proxy(u.Shipped())
	through.SetFault(proxy.On("patch", "helmreleases", proxy.Refuse(http.StatusForbidden)))
	u.Start(through).AwaitReady()

	u.Values("common", "a: 2")

	u.awaitOutput("explain web", "the watcher said AGE ago: "+u.AwaitEvent("web", "Held").Message, "patch-retry")
	u.has(u.viewer().output(0, "explain", "web"), "the watcher's events")
}

func TestTheManualHasTheFlagsAndFieldsOfRolloutsAndApprove(t *testing.T) {
	var fields []string
	for _, name := range documented(t, "rollout-commands.md", "rollouts") {
		if strings.HasPrefix(name, ".") { // a sibling of the field before
			last := fields[len(fields)-1]
			name = last[:strings.LastIndex(last, ".")] + name
		}
		fields = append(fields, name)
	}
	manual.Agrees(t, jsonFields("", reflect.TypeFor[rollouts.Rollouts]()), fields)

	u := newUser(t)
	var flags []string
	for _, command := range []string{"rollouts", "approve"} {
		help, _ := u.run(0, command, "--help")
		u.has(help, "Examples:", "Exits with 0")
		own, _, _ := strings.Cut(help, "Global Flags:")
		for _, flag := range regexp.MustCompile(`(?m)^  (?:(-\w), |    )(--[\w-]+)`).FindAllStringSubmatch(own, -1) {
			flags = append(flags, flag[1:]...)
		}
	}
	flags = slices.DeleteFunc(flags, func(flag string) bool { return flag == "" || flag == "-h" || flag == "--help" })
	manual.Agrees(t, slices.Compact(slices.Sorted(slices.Values(flags))), slices.Sorted(slices.Values(documented(t, "rollout-commands.md", "Flags"))))
}
