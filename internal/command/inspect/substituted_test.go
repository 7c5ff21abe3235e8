package inspect

import (
	"cmp"
	"errors"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/values-watcher/values-watcher/internal/command/apply"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

var errForbidden = apierrors.NewForbidden(corev1.Resource("secrets"), "x", errors.New("no"))

func decode[T any](t *testing.T, document string) *T {
	t.Helper()
	obj := new(T)
	if err := yaml.Unmarshal([]byte(document), obj); err != nil {
		t.Fatal(err)
	}
	return obj
}

// variables is a variableStore. It has the YAML of each Kustomization, and the metadata of each source, by "KIND/NAME".
// A source's one key holds its name.
type variables struct {
	t       *testing.T
	objects map[string]string
}

const forbidden = "<forbidden>"

func (v variables) Kustomization(key release.Key) (*gitops.Resource, error) {
	switch document := v.objects["Kustomization/"+key.Name]; document {
	case "":
		return nil, nil
	case forbidden:
		return nil, errForbidden
	default:
		k := decode[gitops.Resource](v.t, document)
		k.Metadata.Namespace, k.Metadata.Name = key.Namespace, key.Name
		return k, nil
	}
}

func (v variables) Source(id source.ID) (*apply.StoredSource, error) {
	switch document := v.objects[id.String()]; document {
	case "":
		return nil, nil
	case forbidden:
		return nil, errForbidden
	default:
		obj := &apply.StoredSource{ObjectMeta: *decode[metav1.ObjectMeta](v.t, document)}
		obj.Data = map[string]string{"KEY": id.Name}
		return obj, nil
	}
}

func TestEachWayOfASecretIntoAKustomizationIsFollowed(t *testing.T) {
	const (
		ranAtNoon = "status: {history: [{lastReconciled: '2026-03-01T12:00:00Z', lastReconciledDuration: 1s, lastReconciledStatus: ReconciliationSucceeded}]}"
		byParent  = "labels: {kustomize.toolkit.fluxcd.io/name: parent, kustomize.toolkit.fluxcd.io/namespace: flux}"
		byItself  = "labels: {kustomize.toolkit.fluxcd.io/name: apps, kustomize.toolkit.fluxcd.io/namespace: flux}"
		old       = "creationTimestamp: '2026-01-01T00:00:00Z'"
		edited    = old + ", managedFields: [{time: '2026-03-01T13:00:00Z'}]"
	)
	reads := func(ref string) string { return "spec: {postBuild: {substituteFrom: [{" + ref + "}]}}, " + ranAtNoon }
	secret, configMap := reads("kind: Secret, name: pw"), reads("kind: ConfigMap, name: vars")
	for name, c := range map[string]struct{ apps, secret, configMap, texts, unknown string }{
		"no variables":                      {apps: ranAtNoon, secret: old},
		"a Secret":                          {apps: secret, secret: old, texts: "pw"},
		"one edited after the last run":     {apps: secret, secret: edited, texts: "pw", unknown: "Secret/pw may have changed since"},
		"one made again after the last run": {apps: secret, secret: "creationTimestamp: '2026-03-01T13:00:00Z'", texts: "pw", unknown: "may have changed"},
		"one that is gone":                  {apps: secret, unknown: "does not exist"},
		"an optional one that is gone":      {apps: reads("kind: Secret, name: pw, optional: true")},
		"one that may not be read":          {apps: secret, secret: forbidden, unknown: "you may not read it"},
		"a plain ConfigMap":                 {apps: configMap, secret: old, configMap: edited},
		"a ConfigMap that a parent fills":   {apps: configMap, secret: old, configMap: old + ", " + byParent, texts: "pw"},
		"the same, edited since":            {apps: configMap, secret: old, configMap: edited + ", " + byParent, texts: "pw", unknown: "ConfigMap/vars may have changed"},
		"a ConfigMap that it fills itself":  {apps: configMap, configMap: old + ", " + byItself},
		"variables that a parent fills":     {apps: "metadata: {" + byParent + "}, spec: {postBuild: {substitute: {A: b}}}", secret: old, texts: "pw"},
		"a parent with nothing to fill":     {apps: "metadata: {" + byParent + "}", secret: old},
		"a Kustomization that is gone":      {unknown: "does not exist here"},
	} {
		braced := func(fields string) string {
			if fields == "" || fields == forbidden {
				return fields
			}
			return "{" + fields + "}"
		}
		store := variables{t, map[string]string{
			"Kustomization/apps": braced(c.apps), "Kustomization/parent": braced(secret), "Secret/pw": braced(c.secret), "ConfigMap/vars": braced(c.configMap),
		}}
		found := cmp.Or((&substitutions{store: store}).by(&release.Key{Namespace: "flux", Name: "apps"}), &values.Substituted{})
		var texts []string
		for _, content := range found.Texts {
			texts = append(texts, content.Reveal())
		}
		if strings.Join(texts, " ") != c.texts || !strings.Contains(found.Unknown, c.unknown) || (found.Unknown == "") != (c.unknown == "") {
			t.Errorf("%s: found %q and %q, want %q and %q", name, texts, found.Unknown, c.texts, c.unknown)
		}
	}
}

func TestWhatAChartHasMadeMayHoldASecret(t *testing.T) {
	obj := decode[release.HelmRelease](t, "metadata: {labels: {helm.toolkit.fluxcd.io/name: parent}}")
	writtenBy := func(writer string) source.Reading {
		return source.Reading{Use: source.Use{ID: source.ID{Kind: source.ConfigMap, Name: writer}, Role: source.Values}, Last: source.KeyContent{Writer: writer}}
	}
	byHelm, byHand := writtenBy("helm-controller"), writtenBy("kubectl")

	found := new(substitutions).into(obj, source.View{byHelm, byHand})

	if found[values.Inline] != madeByChart || found[byHelm.String()] != madeByChart || found[byHand.String()] != nil {
		t.Errorf("got %v", found)
	}
}
