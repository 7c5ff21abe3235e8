package inspect

import (
	"slices"

	"k8s.io/client-go/util/workqueue"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/values-watcher/values-watcher/internal/command/reader"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/kube"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// gateSelector finds the bindings of the gates' policies, one for each install.
const gateSelector = "app.kubernetes.io/name=values-watcher,app.kubernetes.io/component=gate"

func (in *Inspector) scopes() ([]release.Scope, error) {
	return reader.Once(in.Reader, "gates", in.readScopes)
}

// readScopes returns the scope of each policy that is in force.
func (in *Inspector) readScopes() (scopes []release.Scope, err error) {
	var bindings []*admissionv1.ValidatingAdmissionPolicyBinding
	_, err = kube.List(in.Ctx, in.Client, admissionv1.SchemeGroupVersion.WithResource("validatingadmissionpolicybindings"), "",
		metav1.ListOptions{LabelSelector: gateSelector}, func(b *admissionv1.ValidatingAdmissionPolicyBinding) { bindings = append(bindings, b) })
	if apierrors.IsNotFound(err) { // before Kubernetes 1.30
		return nil, nil
	}
	for _, binding := range bindings {
		scope, unread := in.scopeOf(&binding.Spec)
		if unread != nil && !kube.IsAbsent(unread) {
			return nil, unread
		}
		scopes = append(scopes, scope)
	}
	return scopes, err
}

func (in *Inspector) scopeOf(binding *admissionv1.ValidatingAdmissionPolicyBindingSpec) (release.Scope, error) {
	param := binding.ParamRef
	namesAccount := param != nil && param.Namespace != "" && param.Name != ""
	if !namesAccount || !slices.Contains(binding.ValidationActions, admissionv1.Deny) {
		return release.Scope{}, nil
	}
	policies := in.Client.Metadata.Resource(admissionv1.SchemeGroupVersion.WithResource("validatingadmissionpolicies"))
	if _, err := policies.Get(in.Ctx, binding.PolicyName, metav1.GetOptions{}); err != nil {
		return release.Scope{}, err
	}
	accounts := in.Client.Metadata.Resource(corev1.SchemeGroupVersion.WithResource("serviceaccounts")).Namespace(param.Namespace)
	account, err := accounts.Get(in.Ctx, param.Name, metav1.GetOptions{})
	if err != nil {
		return release.Scope{}, err
	}
	return release.ScopeOf(account.Annotations), nil
}

// gateOf returns a release's gate, without its chart. A user who may not read the policy goes by the watcher's note.
func (in *Inspector) gateOf(obj *release.HelmRelease, rel *release.Release) release.Gate {
	if !rel.CanHaveGate() {
		return release.Gate{}
	}
	if in.Reader == nil {
		return release.Gate{GateUnknown: true}
	}
	scopes, err := in.scopes()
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
func (in *Inspector) withCharts(objects []*release.HelmRelease) []*release.HelmRelease {
	objects = slices.Clone(objects)
	var gated []*release.HelmRelease
	var charts []release.ChartObject
	ofKind := map[string]int{}
	for i, obj := range objects {
		if obj.Gate.Gated {
			chart := obj.Release().Chart
			objects[i] = new(*obj)
			gated, charts = append(gated, objects[i]), append(charts, chart)
			ofKind[chart.Kind]++
		}
	}
	for kind, count := range ofKind {
		in.Expect(kind, count)
	}
	workqueue.ParallelizeUntil(in.Ctx, readsAtOnce, len(gated), func(i int) { gated[i].Gate.Artifact = in.artifactOf(charts[i]) })
	return objects
}

// artifactOf returns nil if the chart cannot be read.
func (in *Inspector) artifactOf(chart release.ChartObject) *release.Artifact {
	obj, err := in.Object("", gitops.Ref{Kind: chart.Kind, Key: chart.Key})
	switch {
	case err != nil || chart.Kind == "":
		return nil
	case obj == nil:
		return chart.ArtifactFrom(nil)
	default:
		return chart.ArtifactFrom(obj.Entry(chart.Kind).Artifact())
	}
}
