package inspect

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/client-go/rest"

	"github.com/values-watcher/values-watcher/internal/command/reader"
	"github.com/values-watcher/values-watcher/internal/flux/kube"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
)

func TestASelectionTakesOnlyWhatFitsEachOfItsFields(t *testing.T) {
	obj := decode[release.HelmRelease](t, `{metadata: {name: web, namespace: apps, labels: {team: shop}, annotations: {valueswatcher.dev/rollout: shop}},
		spec: {valuesFrom: [{kind: ConfigMap, name: common}]}}`)
	common := source.ID{Kind: source.ConfigMap, Name: "common"}
	for selection, want := range map[Selection]bool{
		{}:                                 true,
		{Name: "web", Labels: "team=shop"}: true,
		{Name: "api"}:                      false,
		{Labels: "team!=shop"}:             false,
		{Group: "shop", Source: common}:    true,
		{Group: "bank", Source: common}:    false,
		{Source: source.ID{Kind: source.Secret, Name: "common"}}: false,
	} {
		if got := selection.ByNameAndLabels()(obj) && !selection.leavesOut(obj); got != want {
			t.Errorf("%+v: chosen is %t", selection, got)
		}
	}
}

func TestALeaseEndsAfterItsDurationOrWhenItIsGivenUp(t *testing.T) {
	const renewed = "renewTime: '2026-03-01T12:00:00.000000Z'"
	for spec, want := range map[string]string{
		renewed + ", holderIdentity: a, leaseDurationSeconds: 35":  "12:00:35",
		renewed + ", holderIdentity: '', leaseDurationSeconds: 35": "12:00:00",
		renewed + ", holderIdentity: a":                            "12:00:00",
		"holderIdentity: a, leaseDurationSeconds: 35":              "09:00:00",
	} {
		lease := decode[coordinationv1.Lease](t, "{metadata: {creationTimestamp: '2026-03-01T09:00:00Z'}, spec: {"+spec+"}}")
		if got := endOf(lease).UTC().Format(time.TimeOnly); got != want {
			t.Errorf("%s: it ends at %s, want %s", spec, got, want)
		}
	}
}

func TestTheWorkloadsOfManyReleasesTakeFewLists(t *testing.T) {
	const all, own = "/apis/apps/v1/deployments", "/apis/apps/v1/namespaces/apps/deployments"
	for name, c := range map[string]struct {
		scattered, onlyOwn bool
		want               map[string]int
	}{
		"in their namespace":             {want: map[string]int{all: reader.FewLists, own: 1}},
		"scattered":                      {scattered: true, want: map[string]int{all: reader.FewObjects + 1}},
		"scattered, with rights for one": {scattered: true, onlyOwn: true, want: map[string]int{all: reader.FewObjects + 1, own: reader.FewObjects + 1}},
	} {
		t.Run(name, func(t *testing.T) {
			var mu sync.Mutex
			lists := map[string]int{}
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				mu.Lock()
				defer mu.Unlock()
				if strings.HasSuffix(r.URL.Path, "/deployments") {
					lists[r.URL.Path]++
				}
				if c.onlyOwn && !strings.Contains(r.URL.Path, "/namespaces/") {
					w.WriteHeader(http.StatusForbidden)
				}
				_, _ = w.Write([]byte("{}"))
			}))
			defer server.Close()
			client, err := kube.New(&rest.Config{Host: server.URL})
			if err != nil {
				t.Fatal(err)
			}
			in := &Inspector{Reader: reader.New(t.Context(), client)}
			for i := range 100 {
				obj := decode[release.HelmRelease](t, fmt.Sprintf("metadata: {namespace: apps, name: web-%d}", i))
				if _, err := in.Workloads(obj, c.scattered); err != nil {
					t.Fatal(err)
				}
			}
			if !maps.Equal(lists, c.want) {
				t.Errorf("the lists are %v, want %v", lists, c.want)
			}
		})
	}
}
