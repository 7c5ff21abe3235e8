package explain_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/test/harness"
	"github.com/values-watcher/values-watcher/test/proxy"
)

var frozen = harness.Setting("freeze", "true")

// installed makes a release, and waits until Flux has nothing more in hand.
func (u user) installed(name string, patches ...string) {
	u.T.Helper()
	u.Release(name, patches...)
	u.AwaitInstalled(name)
}

// awaitState waits until the watcher has stored a state that fits.
func (u user) awaitState(name, what string, fits func(release.StoredState) bool) {
	u.T.Helper()
	u.AwaitRelease(name, what, func(r *release.Release) bool {
		state, _ := release.ParseState(r.State)
		return fits(state)
	})
}

func hasRecord(s release.StoredState) bool { return s.History != "" }

func awaitsApproval(s release.StoredState) bool { return s.Approval != "" }

func heldFor(hold string) func(release.StoredState) bool {
	return func(s release.StoredState) bool { return s.Wait.Hold == hold }
}

// grant gives the viewer a further right in a namespace, and waits until it has that. The resource has its group, as in helmreleases.helm.toolkit.fluxcd.io.
func (u user) grant(namespace, resource string, verbs ...string) {
	u.T.Helper()
	resource, group, _ := strings.Cut(resource, ".")
	u.Apply(fmt.Sprintf(`
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: %[1]s-%[3]s, namespace: %[2]s}
rules: [{apiGroups: [%[4]q], resources: [%[3]s], verbs: [%[5]s]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: %[1]s-%[3]s, namespace: %[2]s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: %[1]s-%[3]s}
subjects: [{kind: ServiceAccount, name: viewer, namespace: %[1]s}]
`, u.Namespace, namespace, resource, group, strings.Join(verbs, ", ")))
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User:               u.viewerName(),
		ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: namespace, Group: group, Resource: resource, Verb: verbs[0]},
	}}
	u.Await(func() error {
		answer, err := u.Cluster.Clientset.AuthorizationV1().SubjectAccessReviews().Create(u.T.Context(), review, metav1.CreateOptions{})
		return harness.Unless(err == nil && answer.Status.Allowed, "the viewer lacks the right: %v", err)
	})
}

func (u user) viewerName() string { return "system:serviceaccount:" + u.Namespace + ":viewer" }

func TestApproveShowsTheChangeAndLetsItThroughAFreezeOnce(t *testing.T) {
	u := newUser(t)
	u.Values("values", "image: a")
	u.Source("Secret/db", "values.yaml", "pw: old")
	u.installed("web", harness.From("ConfigMap/values", "Secret/db"), frozen, "spec: {values: {replicas: 1}}")
	u.Watch()
	u.awaitState("web", "recorded", hasRecord)
	stdout, _ := u.run(0, "approve", "web", "-n", u.Namespace, "--yes")
	u.has(stdout, "Nothing to approve")

	u.Values("values", "image: b")
	u.Source("Secret/db", "values.yaml", "pw: "+password)
	u.awaitState("web", "held", awaitsApproval)
	u.store("web", 1, "deployed", `{"image": "a", "pw": "old", "replicas": 1}`)

	stdout, stderr := u.run(1, "approve", "web", "-n", u.Namespace)
	u.has(stdout+stderr, "\n  image: (masked) -> b", "\n  pw", "the end of the freeze on the HelmRelease", "no terminal", "--yes")
	u.lacks(stdout, "replicas")
	if token := u.Get("web").Approved; token != "" {
		t.Fatalf("it has written %q without a yes", token)
	}
	u.run(0, "approve", "web", "-n", u.Namespace, "--yes")
	u.AwaitDeployed("web", "{image: b, replicas: 1, pw: "+password+"}")
	u.AwaitEvent("web", "Approved")
	u.AwaitRelease("web", "free of the approval", func(r *release.Release) bool { return r.Approved == "" })

	u.Values("values", "image: c")
	u.awaitState("web", "held again", awaitsApproval)
}

func TestWhoMayPatchAReleaseMayApproveItWithoutReadingItsSecretOrNamespace(t *testing.T) {
	u := newUser(t)
	u.annotateNamespace("freeze", "true")
	u.Source("Secret/db", "values.yaml", "pw: old")
	u.installed("web", harness.From("Secret/db"))
	u.Watch()
	u.awaitState("web", "recorded", hasRecord)
	u.Source("Secret/db", "values.yaml", "pw: "+password)
	u.awaitState("web", "held", awaitsApproval)

	viewer := u.viewer()
	_, stderr := viewer.run(1, "approve", "web", "-n", u.Namespace, "--yes")
	u.has(stderr, "needs the right to patch the release")

	u.grant(u.Namespace, "helmreleases."+release.Group, "patch")
	u.has(viewer.output(0, "approve", "web", "--yes", "--reason", "INC-42: it expires"), "could not be shown", "its values, since a source could not be read", "Secret/db")
	u.has(u.AwaitEvent("web", "Approved").Message, "by "+u.viewerName()+": INC-42: it expires")
	u.AwaitDeployed("web", "pw: "+password)
}

func TestApproveWritesNothingWhereNoApprovalWouldHelp(t *testing.T) {
	u := newUser(t)
	for name, c := range map[string]struct {
		patches []string
		want    string
	}{
		"unwatched": {[]string{frozen, harness.Unlabelled}, "is not watched"},
		"unstaged":  {nil, "need no approval"},
		"suspended": {[]string{frozen, "spec: {suspend: true}"}, "is suspended"},
		"missing":   {[]string{frozen, harness.From("ConfigMap/absent")}, "values that are missing"},
	} {
		u.Release(name, append(c.patches, harness.NoController)...)
		before := u.Get(name).ResourceVersion
		_, stderr := u.run(1, "approve", name, "-n", u.Namespace, "--yes")
		if u.has(stderr, c.want); u.Get(name).ResourceVersion != before {
			t.Errorf("%s has been written", name)
		}
	}
	u.Release("new", frozen, harness.NoController, "spec: {values: {a: 1}}")
	u.has(u.output(0, "approve", "new", "--yes"), "Nothing to approve")
}

func TestApproveNamesTheHoldThatItDoesNotPass(t *testing.T) {
	u := newUser(t)
	u.Values("values", "name: good")
	u.installed("db", harness.From("ConfigMap/values"))
	u.installed("web", harness.From("ConfigMap/values"), frozen, "spec: {dependsOn: [{name: db}]}")
	u.Watch()
	u.Values("values", "name: NOT_VALID")
	u.awaitState("web", "held for db", heldFor("failed-dependency"))

	stdout, _ := u.run(0, "approve", "web", "-n", u.Namespace, "--yes")
	u.has(stdout, "still waits for", "the hold failed-dependency")
}

func TestApproveShowsTheSpecAndTheSourcesThatNoValueStandsFor(t *testing.T) {
	u := newUser(t)
	u.Source("ConfigMap/ca", "ca.crt", "old")
	u.installed("web", frozen, harness.Setting("also-watch", "ConfigMap/ca"))
	u.store("web", 1, "deployed", `{}`)
	x := u.WatchGated()
	u.awaitState("web", "recorded", hasRecord)

	long := strings.Repeat("x", 200) + "-end"
	u.Source("ConfigMap/ca", "ca.crt", "new")
	u.Patch("web", "spec: {values: {banner: "+long+"}, upgrade: {cleanupOnFail: true}, commonMetadata: {labels: {a: b}}}")
	u.awaitState("web", "held with all its parts", func(s release.StoredState) bool { return len(s.Brings) == 3 })

	text := u.output(1, "approve", "web")
	u.has(text, "banner: added "+long, "[ConfigMap/ca]", "[postRenderers]", "[spec.upgrade.cleanupOnFail]")
	u.lacks(text, "Could not show")

	x.Stop()
	u.Patch("web", "spec: {upgrade: {force: true}}")
	text = u.output(1, "approve", "web")
	u.has(text, "[ConfigMap/ca]", "Could not show or check:\nwhich fields of its spec have changed")
	u.lacks(text, "cleanupOnFail")
}

func TestApproveTakesAGroupOrLabelsAndGoesOnPastAReleaseThatItCannotApprove(t *testing.T) {
	u := newUser(t)
	other := user{u.Neighbour(), u.config}
	inShop, labelled := harness.Setting("rollout", u.Namespace), "metadata: {labels: {team: "+u.Namespace+"}}"
	u.Values("common", "a: 1")
	u.Values("own", "a: 1")
	other.Values("common", "a: 1")
	common := harness.From("ConfigMap/common")
	all := map[string][]string{"eu": {common, inShop}, "us": {common, inShop}, "idle": {inShop}, "broken": {harness.From("ConfigMap/own"), inShop}, "loner": {common, labelled}}
	for name, patches := range all {
		u.Release(name, append(patches, frozen)...)
	}
	other.installed("far", common, labelled, frozen)
	for name := range all {
		u.AwaitInstalled(name)
	}
	u.Values("common", "a: 2")
	other.Values("common", "a: 2")
	approved := func() (names string) {
		for _, rel := range []*release.Release{u.Get("eu"), u.Get("us"), u.Get("idle"), u.Get("broken"), u.Get("loner"), other.Get("far")} {
			if rel.Approved != "" {
				names += rel.Key.Name + " "
			}
		}
		return names
	}
	named := strings.NewReplacer("NS", u.Namespace).Replace

	u.has(u.output(1, "approve", "--group", u.Namespace), named("NS/eu, NS/us will"), named("Nothing to approve for NS/broken, NS/idle"), "no terminal")
	const noCanary = "waits for no canary"
	u.has(u.output(1, "approve", "eu"), noCanary)
	if said := u.output(1, "approve", "loner") + u.output(0, "approve", "idle"); strings.Contains(said, noCanary) {
		t.Errorf("a canary is named where none is passed:\n%s", said)
	}
	u.DeleteSource("ConfigMap/own")
	u.has(u.output(1, "approve", "--group", u.Namespace, "--yes"), named("Cannot approve NS/broken"), named("Approved this change of NS/us"), named("not approved: NS/broken"))
	if got := approved(); got != "eu us " {
		t.Errorf("--group has approved %q", got)
	}
	u.run(0, "approve", "-l", "team="+u.Namespace, "-A", "--yes")
	if got := approved(); got != "eu us loner far " {
		t.Errorf("with -l too, it has approved %q", got)
	}
}

func TestApproveOfAGroupReadsWhatItsMembersShareTwiceAndEachRevisionByName(t *testing.T) {
	u := newUser(t)
	members := []string{"eu", "us", "undone"}
	u.Values("common", "a: 1")
	u.Each(len(members), func(i int) {
		u.installed(members[i], harness.From("ConfigMap/common"), harness.Setting("rollout", "shop"), frozen)
	})
	u.store("eu", 1, "deployed", `{"a": 1}`)
	u.store("us", 1, "deployed", `{"a": 1}`)
	u.store("undone", 1, "superseded", `{"a": 1}`)
	u.store("undone", 2, "deployed", `{"a": 1, "byHand": 1}`)
	u.Values("common", "a: 2")
	through := u.Proxy(u.config)
	u.config = through.Config

	u.has(u.output(0, "approve", "--group", "shop", "--yes"), "a: (masked) -> 2", "byHand: removed")

	got := map[string]int{}
	for _, request := range through.Requests("", "") {
		got[strings.TrimSpace(request.Verb+" "+request.Resource+" "+request.Name)]++
	}
	for request, want := range map[string]int{"get configmaps common": 2, "get helmreleases eu": 0, "patch helmreleases eu": 1, "list secrets": 1} {
		if got[request] != want {
			t.Errorf("%s: %d times, want %d, in %v", request, got[request], want, got)
		}
	}
}

func TestApproveRefusesASelectionOrAReasonThatCannotBeMeant(t *testing.T) {
	u := newUser(t)
	u.Values("values", "a: 1")
	u.installed("web", harness.From("ConfigMap/values"), frozen)
	u.Values("values", "a: 2")
	for _, c := range [][]string{
		{"takes the name of one"},
		{"either a name", "web", "--group=shop"},
		{"either a name", "web", "-l", "a=b"},
		{"cannot be empty", "-l", " "},
		{"cannot be empty", "--group=", "-l", "!a"},
		{"must be a label selector", "-l", "a=("},
		{"not both", "-A", "--group=shop"},
		{"no HelmRelease matches in the namespace", "-l", "a=b"},
		{"is in the rollout shop", "--group=shop"},
		{"one line", "web", "--reason", "a\nb"},
		{"there is room for", "web", "--reason", strings.Repeat("x", release.MaxApprovalNote-5)},
	} {
		u.has(u.output(1, append([]string{"approve", "--yes"}, c[1:]...)...), c[0])
	}
	_, stderr := u.run(1, "approve", "-A", "--yes")
	u.has(stderr, "takes the name of one")
	if u.Get("web").Approved != "" {
		t.Fatal("it has approved the change")
	}

	through := u.Proxy(u.config)
	through.SetFault(proxy.On("", "selfsubjectreviews", proxy.Refuse(http.StatusNotFound)))
	user{u.World, through.Config}.output(0, "approve", "web", "--yes")
	if note := u.Get("web").ApprovalNote; note != "by an unknown user" {
		t.Errorf("where the API server does not name the user, the note is %q", note)
	}
}

// annotateNamespace gives the user's Namespace one of the watcher's annotations.
func (u user) annotateNamespace(name, value string) {
	u.T.Helper()
	u.Apply(fmt.Sprintf("apiVersion: v1\nkind: Namespace\nmetadata: {name: %s, annotations: {valueswatcher.dev/%s: %q}}", u.Namespace, name, value))
}
