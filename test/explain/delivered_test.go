package explain_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/values-watcher/values-watcher/test/flux"
	"github.com/values-watcher/values-watcher/test/harness"
)

// The files delivered_*_test.go break one link at a time on the way from a commit to the pods of the release web.

var (
	helmRepositoryKind = sourceKind("HelmRepository")
	kustomizationKind  = schema.GroupVersionKind{Group: "kustomize.toolkit.fluxcd.io", Version: "v1", Kind: "Kustomization"}

	linksInOrder = strings.Fields("commit variables makers chart sources turn dependencies release storage pods")
)

func sourceKind(kind string) schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: "source.toolkit.fluxcd.io", Version: "v1", Kind: kind}
}

// pipeline is a user who asks whether the release web is delivered.
type pipeline struct {
	user
	// charts is the HelmRepository that a release takes its chart from, unless it is patched.
	charts harness.Foreign
}

// newPipeline has a cluster apart from the other tests, in which a HelmRepository has to exist.
func newPipeline(t *testing.T) pipeline {
	t.Helper()
	t.Parallel()
	w := harness.Shared(t, "delivered", harness.Options{Flux: flux.Options{Git: true, Workers: 16}})
	p := pipeline{user{w, w.Cluster.Config}, w.Foreign(helmRepositoryKind, "charts", "spec: {url: 'https://charts.example'}")}
	fetched(p.charts, "")
	return p
}

// conditionOf is a condition as Flux and most other controllers write it.
func conditionOf(conditionType, status, reason string) string {
	return fmt.Sprintf("{type: %s, status: %q, reason: %s, message: as the test has it, observedGeneration: $GENERATION, lastTransitionTime: %q}",
		conditionType, status, reason, stamp(time.Now()))
}

func stamp(at time.Time) string { return at.UTC().Format(time.RFC3339) }

// fetched plays source-controller, which has fetched a revision.
func fetched(source harness.Foreign, revision string) {
	source.SetStatus(fmt.Sprintf("{observedGeneration: $GENERATION, artifact: {revision: %q, lastUpdateTime: %q}, conditions: [%s]}",
		revision, stamp(time.Now()), conditionOf("Ready", "True", "Succeeded")))
}

// cannotFetch plays source-controller, which keeps the old artifact and the old observedGeneration for as long as it retries.
func (p pipeline) cannotFetch(source harness.Foreign, reason string) {
	p.T.Helper()
	status, _ := source.Get().Object["status"].(map[string]any)
	artifact, err := json.Marshal(status["artifact"])
	p.Must(err)
	source.SetStatus(fmt.Sprintf("{observedGeneration: %v, artifact: %s, conditions: [%s, %s, %s]}", status["observedGeneration"], artifact,
		conditionOf("Reconciling", "True", "ProgressingWithRetry"), conditionOf("Ready", "False", reason), conditionOf("FetchFailed", "True", reason)))
}

// leaveUnattended hides web from helm-controller. That has noticed once it has acted on a later release.
func (p pipeline) leaveUnattended() {
	p.T.Helper()
	p.Patch("web", harness.NoController)
	later := p.Neighbour()
	later.Release("later")
	later.AwaitReady("later")
}

type wayReport struct {
	Findings   []struct{ Code string }
	Links      []struct{ Name, State, Message string }
	NotChecked []string
}

func (r wayReport) codes() (codes []string) {
	for _, finding := range r.Findings {
		codes = append(codes, finding.Code)
	}
	return slices.Compact(codes)
}

func (r wayReport) linksThatAre(states ...string) (names []string) {
	for _, link := range r.Links {
		if slices.Contains(states, link.State) {
			names = append(names, link.Name)
		}
	}
	return names
}

// awaitReport waits until what explain says of web fits.
func (p pipeline) awaitReport(what string, fits func(wayReport) bool) (report wayReport) {
	p.T.Helper()
	p.Await(func() error {
		stdout, _ := p.run(0, "explain", "web", "-n", p.Namespace, "-o", "json")
		report = wayReport{}
		p.Must(json.Unmarshal([]byte(stdout), &report))
		return harness.Unless(fits(report), "want %s, got %+v", what, report)
	})
	return report
}

func (p pipeline) awaitLink(name, state string) wayReport {
	p.T.Helper()
	return p.awaitReport("the link "+name+" "+state, func(r wayReport) bool { return slices.Contains(r.linksThatAre(state), name) })
}

// exits runs wait for web and for the whole namespace, at the same time. Both must say these words.
func (p pipeline) exits(wantCode int, flags string, words ...string) {
	p.T.Helper()
	var both sync.WaitGroup
	for _, name := range []string{"web", ""} {
		both.Go(func() {
			args := strings.Fields(fmt.Sprintf("wait %s -n %s --timeout=60s %s", name, p.Namespace, flags))
			stdout, stderr, code := p.command(args...)
			if code != wantCode {
				p.T.Errorf("%v exited with %d, want %d:\n%s%s", args, code, wantCode, stdout, stderr)
				return
			}
			p.has(squeeze(stdout), words...)
		})
	}
	if both.Wait(); p.T.Failed() {
		p.T.Fatalf("stopped after a failure")
	}
}

// isDelivered checks that wait passes, and that explain finds nothing.
func (p pipeline) isDelivered() {
	p.T.Helper()
	p.exits(0, "", "web delivered")
	p.awaitReport("no finding", func(r wayReport) bool { return len(r.Findings)+len(r.linksThatAre("wrong", "pending")) == 0 })
}

// isBroken checks that wait fails, and that explain has this link and this one finding for it. Both must name the culprit.
func (p pipeline) isBroken(link, code string, culprit ...string) {
	p.T.Helper()
	p.exits(2, "", append(culprit, "web failed")...)
	p.awaitReport(code+" and the link "+link+" wrong", func(r wayReport) bool {
		return slices.Equal(r.codes(), []string{code}) && slices.Contains(r.linksThatAre("wrong"), link)
	})
	p.has(p.output(0, "explain", "web"), culprit...)
}

// isAwaited checks that wait neither passes nor fails, for longer than a failure takes to count.
func (p pipeline) isAwaited(link, flags string) {
	p.T.Helper()
	p.exits(1, flags+" --timeout=8s", "web waiting")
	if link != "" {
		p.awaitLink(link, "pending")
	}
}

// without returns a pipeline that may read all that the commands look at, but for these resources. "secrets" takes only list away.
func (p pipeline) without(resources ...string) pipeline {
	p.T.Helper()
	allowed := slices.DeleteFunc(strings.Fields(`helmreleases configmaps secrets namespaces serviceaccounts events leases rolloutgroups
		customresourcedefinitions kustomizations gitrepositories ocirepositories helmrepositories helmcharts externalsecrets sealedsecrets
		certificates resourcesets deployments statefulsets daemonsets replicasets controllerrevisions pods canaries rollouts`),
		func(resource string) bool { return slices.Contains(resources, resource) })
	name := strings.Join(append([]string{p.Namespace}, resources...), "-")
	p.Apply(fmt.Sprintf(`
{apiVersion: v1, kind: ServiceAccount, metadata: {name: %[1]s, namespace: %[2]s}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: %[1]s}
rules: [{apiGroups: ["*"], resources: [%[3]s], verbs: [get, list, watch]}, {apiGroups: [""], resources: [secrets], verbs: [get]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: %[1]s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: %[1]s}
subjects: [{kind: ServiceAccount, name: %[1]s, namespace: %[2]s}]`, name, p.Namespace, strings.Join(allowed, ", ")))
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User:               "system:serviceaccount:" + p.Namespace + ":" + name,
		ResourceAttributes: &authorizationv1.ResourceAttributes{Resource: "secrets", Verb: "get"},
	}}
	p.Await(func() error {
		answer, err := p.Cluster.Clientset.AuthorizationV1().SubjectAccessReviews().Create(p.T.Context(), review, metav1.CreateOptions{})
		return harness.Unless(err == nil && answer.Status.Allowed, "%s has no rights yet: %v", name, err)
	})
	var err error
	p.config, err = p.Cluster.As(p.T.Context(), p.Namespace, name)
	p.Must(err)
	return p
}

// withEveryLink installs a release that a Kustomization applies, with a Secret that an operator makes, and with a pod.
func (p pipeline) withEveryLink() {
	p.T.Helper()
	fleet := p.newFleet()
	fleet.applies(fleet.kustomization("apps"), p.commit(1))
	p.newMaker(externalSecret).makes("a: 1")
	p.install(workloadChart{}, harness.From("Secret/db"), p.AppliedBy("apps"))
}

func TestExplainListsEveryLinkInOrderAndStatusNone(t *testing.T) {
	p := newPipeline(t)
	p.withEveryLink()

	report := p.awaitReport("every link right", func(r wayReport) bool { return slices.Equal(r.linksThatAre("right"), linksInOrder) })

	if len(report.Links) != len(linksInOrder) || len(report.NotChecked) > 0 {
		t.Errorf("there is more than those links: %+v", report)
	}
	p.has(p.output(0, "status", "-o", "json"), `"links": []`)
}

func TestWaitReadsTheCommitTwiceButThePodsOfADeliveredReleaseOnce(t *testing.T) {
	p := newPipeline(t)
	p.withEveryLink()
	p.isDelivered()
	through := p.Proxy(p.config)

	user{p.World, through.Config}.output(0, "wait", "web")

	if commits, pods := len(through.Requests("get", "kustomizations")), len(through.Requests("list", "pods")); commits != 2 || pods != 1 {
		t.Errorf("it has read the Kustomization %d times, and the pods %d times", commits, pods)
	}
}

func TestWaitCannotTellWithoutTheRightToALinkUnlessThatIsAllowed(t *testing.T) {
	p := newPipeline(t)
	p.withEveryLink()
	p.without().isDelivered()

	for _, c := range []struct{ resource, link, allow string }{
		{"kustomizations", "commit", "commit,variables"},
		{"externalsecrets", "makers", "makers"},
		{"helmrepositories", "chart", "chart"},
		{"secrets", "storage", "storage,pods"},
		{"pods", "pods", "all"},
	} {
		limited := p.without(c.resource)
		limited.exits(1, "", "web unknown", c.link)
		if report := limited.awaitLink(c.link, "unseen"); len(report.NotChecked) == 0 || len(report.Findings) > 0 {
			t.Errorf("without %s, want something not checked and no finding: %+v", c.resource, report)
		}
		limited.exits(0, "--allow-unseen="+c.allow, "web delivered")
	}
	p.without("pods").exits(1, "--allow-unseen=storage --revision="+p.commit(1), "web unknown", "pods")
	p.has(p.output(1, "wait", "--allow-unseen=pod"), "pods")
}
