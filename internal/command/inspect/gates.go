package inspect

import (
	"context"
	"slices"
	"sync"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/values-watcher/values-watcher/internal/command/diagnose"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/kube"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

const (
	// gateSelector finds the bindings of the gates' policies, one for each install.
	gateSelector = "app.kubernetes.io/name=values-watcher,app.kubernetes.io/component=gate"
	// fewCharts is how many releases have their charts read one by one. For more, they are listed.
	fewCharts = 8
)

// gates finds out which releases are behind a gate. It sends no request until it is asked about a staged one.
type gates struct {
	ctx    context.Context
	client *kube.Client
	scopes func() ([]release.Scope, error)
}

func newGates(ctx context.Context, client *kube.Client) *gates {
	g := &gates{ctx: ctx, client: client}
	g.scopes = sync.OnceValues(g.readScopes)
	return g
}

// readScopes returns the scope of each policy that is in force.
func (g *gates) readScopes() (scopes []release.Scope, err error) {
	var bindings []*admissionv1.ValidatingAdmissionPolicyBinding
	_, err = kube.List(g.ctx, g.client, admissionv1.SchemeGroupVersion.WithResource("validatingadmissionpolicybindings"), "",
		metav1.ListOptions{LabelSelector: gateSelector}, func(b *admissionv1.ValidatingAdmissionPolicyBinding) { bindings = append(bindings, b) })
	if apierrors.IsNotFound(err) { // before Kubernetes 1.30
		return nil, nil
	}
	for _, binding := range bindings {
		scope, unread := g.scopeOf(&binding.Spec)
		if unread != nil && !kube.IsAbsent(unread) {
			return nil, unread
		}
		scopes = append(scopes, scope)
	}
	return scopes, err
}

func (g *gates) scopeOf(binding *admissionv1.ValidatingAdmissionPolicyBindingSpec) (release.Scope, error) {
	param := binding.ParamRef
	if param == nil || param.Namespace == "" || param.Name == "" || !slices.Contains(binding.ValidationActions, admissionv1.Deny) {
		return release.Scope{}, nil
	}
	policies := g.client.Metadata.Resource(admissionv1.SchemeGroupVersion.WithResource("validatingadmissionpolicies"))
	if _, err := policies.Get(g.ctx, binding.PolicyName, metav1.GetOptions{}); err != nil {
		return release.Scope{}, err
	}
	accounts := g.client.Metadata.Resource(corev1.SchemeGroupVersion.WithResource("serviceaccounts")).Namespace(param.Namespace)
	account, err := accounts.Get(g.ctx, param.Name, metav1.GetOptions{})
	if err != nil {
		return release.Scope{}, err
	}
	return release.ScopeOf(account.Annotations), nil
}

// of returns a release's gate, without its chart. A user who may not read the policy goes by the watcher's note. Nil is no cluster.
func (g *gates) of(obj *release.Object) release.Gate {
	rel := obj.Release()
	if !rel.CanHaveGate() {
		return release.Gate{}
	}
	if g == nil {
		return release.Gate{GateUnknown: true}
	}
	scopes, err := g.scopes()
	if err != nil {
		state, _ := release.ParseState(rel.State) // a finding tells of one that cannot be read
		return release.Gate{Gated: state.Gated, GateUnknown: !state.Gated && state.Changes == ""}
	}
	for i := range scopes {
		if scopes[i].Gates(rel, obj.Metadata.Labels) {
			return release.Gate{Gated: true, Scope: &scopes[i]}
		}
	}
	return release.Gate{}
}

// withCharts returns the releases, with a copy that knows its chart in the place of each that has a gate.
// Call it after the releases are read, so that no chart is older than a status, and only for those that are to be judged.
func (g *gates) withCharts(objects []*release.Object) []*release.Object {
	objects = slices.Clone(objects)
	var gated []*release.Object
	for i, obj := range objects {
		if obj.Gate.Gated {
			own := *obj
			objects[i], gated = &own, append(gated, &own)
		}
	}
	catalog := gitops.NewCatalog()
	if len(gated) > fewCharts {
		g.listCharts(catalog, gated)
	}
	inParallel(g.ctx, len(gated), readsAtOnce, func(i int) {
		gate, chart := &gated[i].Gate, gated[i].Release().Chart
		if gate.Artifact = catalog.ArtifactOf(chart); gate.Artifact == nil {
			gate.Artifact = g.getChart(chart)
		}
	})
	return objects
}

// listCharts makes one list of each kind: in the namespace that has all of them, or else in the cluster.
func (g *gates) listCharts(into *gitops.Catalog, objects []*release.Object) {
	namespaces := map[string]string{}
	for _, obj := range objects {
		chart := obj.Release().Chart
		if first, seen := namespaces[chart.Kind]; seen && first != chart.Key.Namespace {
			namespaces[chart.Kind] = ""
		} else if diagnose.ValidKey(chart.Key) {
			namespaces[chart.Kind] = chart.Key.Namespace
		}
	}
	for kind, namespace := range namespaces {
		for _, resource := range gitops.Resources(kind) {
			_, err := kube.List(g.ctx, g.client, resource, namespace, metav1.ListOptions{}, func(obj *gitops.Object) { into.Set(obj.Entry(kind)) })
			if into.SetComplete(kind, namespace, err == nil); !apierrors.IsNotFound(err) {
				break
			}
		}
	}
}

// getChart returns nil if the chart cannot be read.
func (g *gates) getChart(chart release.ChartObject) *release.Artifact {
	if !diagnose.ValidKey(chart.Key) {
		return nil
	}
	for _, resource := range gitops.Resources(chart.Kind) {
		switch obj, err := kube.Get[gitops.Object](g.ctx, g.client, resource, chart.Key.Namespace, chart.Key.Name); {
		case err == nil:
			return chart.ArtifactFrom(obj.Entry(chart.Kind).Artifact())
		case kube.IsAbsent(err):
			return chart.ArtifactFrom(nil)
		}
	}
	return nil
}
