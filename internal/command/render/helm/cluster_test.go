package helm

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"
	"k8s.io/client-go/rest"

	"github.com/values-watcher/values-watcher/internal/command/reader"
	"github.com/values-watcher/values-watcher/internal/command/render"
	"github.com/values-watcher/values-watcher/internal/flux/kube"
)

const (
	sources      = "/apis/source.toolkit.fluxcd.io/v1/namespaces/apps/"
	throughAPI   = "/api/v1/namespaces/flux-system/services/source-controller:80/proxy/"
	fromPods     = "http://source-controller.flux-system.svc.cluster.local./"
	chartOfApp   = "spec: {chart: app, version: '*', sourceRef: {kind: HelmRepository, name: charts}}\n"
	moreReplicas = "changed Deployment/web"
)

// cluster is a fake API server, since a real one does not proxy to loopback.
type cluster struct {
	*server
	t *testing.T
}

func newCluster(t *testing.T) cluster {
	t.Parallel()
	c := cluster{newServer(), t}
	c.serve("/version", toJSON("{gitVersion: v1.30.2-gke.1, major: '1', minor: '30'}"))
	c.serve("/api", toJSON("versions: [v1]"))
	c.serve("/api/v1", toJSON("{groupVersion: v1, resources: [{name: configmaps, kind: ConfigMap}, {name: claims, kind: PersistentVolumeClaim}]}"))
	c.serve("/apis", toJSON("groups: [{name: apps, versions: [{groupVersion: apps/v1, version: v1}]}]"))
	c.serve("/apis/apps/v1", toJSON("{groupVersion: apps/v1, resources: [{name: deployments, kind: Deployment}]}"))
	return c
}

// fetched adds an object whose artifact source-controller serves.
func (c cluster) fetched(path, spec, revision string, archive []byte) {
	c.serve(throughAPI+path, archive)
	c.serve(sources+path, toJSON(fmt.Sprintf("%sstatus: {artifact: {url: %q, revision: %q, digest: %q}}", spec, fromPods+path, revision, digest.FromBytes(archive))))
}

func (c cluster) secret(name string, data map[string][]byte) {
	encoded, _ := json.Marshal(map[string]any{"apiVersion": "v1", "kind": "Secret", "data": data})
	c.serve("/api/v1/namespaces/apps/secrets/"+name, encoded)
}

func (c cluster) revision(number int, record string) {
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	_, _ = zipped.Write(toJSON(record))
	_ = zipped.Close()
	c.secret(fmt.Sprint("sh.helm.release.v1.web.v", number), map[string][]byte{"release": base64.StdEncoding.AppendEncode(nil, packed.Bytes())})
}

func (c cluster) renderer() *Renderer {
	client, err := kube.New(&rest.Config{Host: c.URL})
	if err != nil {
		c.t.Fatal(err)
	}
	return newRenderer(c.t, render.Options{Cluster: reader.New(c.t.Context(), client)})
}

func (c cluster) expect(before, after given, w want) {
	c.t.Helper()
	w.check(c.t, c.renderer().Compare(c.t.Context(), before.side("web", ""), after.side("web", "")))
}

func TestTheChartComesFromSourceControllerThroughTheAPIServerOnce(t *testing.T) {
	c := newCluster(t)
	r, archive := c.renderer(), pack("app", "1.0.0", app)
	for _, name := range []string{"a", "b"} {
		c.fetched("helmcharts/apps-"+name, chartOfApp, "1.0.0", archive)
		want{objects: "changed Deployment/" + name}.check(t, r.Compare(t.Context(), given{}.side(name, ""), set("replicas: 2").side(name, "")))
	}
	if downloads := len(c.asked(throughAPI+"helmcharts/apps-a")) + len(c.asked(throughAPI+"helmcharts/apps-b")); downloads != 1 {
		t.Errorf("the chart was downloaded %d times", downloads)
	}
}

func TestFluxsOwnVersionComesFromTheRepositoryIfSourceControllerCannotServeIt(t *testing.T) {
	c, repository := newCluster(t), newServer()
	repository.publish("app", "1.0.0", app)
	repository.publish("app", "2.0.0", withData(`{{ fail "Flux does not have this yet" }}`))
	c.fetched("helmcharts/apps-web", chartOfApp, "1.0.0", nil)
	c.serve(throughAPI+"helmcharts/apps-web", []byte("another file"))
	c.expect(given{}, set("replicas: 2"), want{notChecked: "source-controller's copy: it does not match its digest; the HelmRepository apps/charts is neither"})
	c.serve(sources+"helmrepositories/charts", toJSON("spec: {url: "+repository.URL+"}"))
	c.expect(given{}, set("replicas: 2"), want{objects: moreReplicas})
}

func TestARepositorysPasswordGoesOnlyWhereTheClusterSendsIt(t *testing.T) {
	c, own, other := newCluster(t), newServer(), newServer()
	own.publish("app", "1.0.0", app)
	other.publish("app", "1.0.0", app)
	c.secret("login", map[string][]byte{"username": []byte("u"), "password": []byte("p")})
	repository := func(at *server) string { return "spec: {url: " + at.URL + ", secretRef: {name: login}}" }
	c.serve(sources+"helmrepositories/charts", toJSON(repository(own)))
	c.expect(given{}, given{sources: map[string]string{"HelmRepository": repository(other)}}, want{})
	for _, path := range []string{"/index.yaml", "/app-1.0.0.tgz"} {
		if _, password, _ := own.asked(path)[0].BasicAuth(); password != "p" {
			t.Errorf("the cluster's repository got the password %q for %s", password, path)
		}
		if _, _, sent := other.asked(path)[0].BasicAuth(); sent {
			t.Errorf("the input's repository got the password for %s", path)
		}
	}
}

// push adds a chart to a registry, and returns the digest of its manifest.
func (s *server) push(tag string, archive []byte) digest.Digest {
	layer := digest.FromBytes(archive)
	manifest := toJSON(fmt.Sprintf("layers: [{mediaType: application/vnd.cncf.helm.chart.content.v1.tar+gzip, digest: %q, size: %d}]", layer, len(archive)))
	s.serve("/v2/app/blobs/"+layer.String(), archive)
	s.serve("/v2/app/manifests/"+tag, manifest)
	return digest.FromBytes(manifest)
}

func TestANewVersionComesFromTheRegistry(t *testing.T) {
	c, registry := newCluster(t), newServer()
	address := strings.Replace(registry.URL, "http", "oci", 1)
	oci := func(ref string) string { return "spec: {url: " + address + "/app, insecure: true, ref: " + ref + "}\n" }
	c.fetched("ocirepositories/app", oci("{tag: 1.0.0}"), "1.0.0@"+digest.FromString("old").String(), pack("app", "1.0.0", app))
	pushed := registry.push("2.0.0", pack("app", "2.0.0", withData(`{{ fail .Chart.Version }}`)))
	registry.serve("/v2/app/tags/list", toJSON("tags: [1.0.0, 2.0.0, 3.0.0-rc.1, latest]"))
	const byRef = "chartRef: {kind: OCIRepository, name: app}"
	for ref, w := range map[string]want{
		"{tag: 1.0.0}":    {},
		"{tag: 2.0.0}":    {invalid: "fails: 2.0.0+" + pushed.Encoded()[:12]},
		"{semver: '>=1'}": {invalid: "fails: 2.0.0+"},
		"{tag: 2.0.1}":    {invalid: "the OCIRepository apps/app: the registry has no version 2.0.1"},
	} {
		c.expect(given{spec: byRef}, given{spec: byRef, sources: map[string]string{"OCIRepository": oci(ref)}}, w)
	}
	c.expect(given{spec: byRef}, given{sources: map[string]string{"HelmRepository": "spec: {type: oci, insecure: true, url: " + address + "}"}}, want{invalid: "fails: 2.0.0"})
}

func TestAChartInGitIsBuiltWithItsNewValuesFiles(t *testing.T) {
	c, repository := newCluster(t), files{"charts/app/Chart.yaml": "{apiVersion: v2, name: app, version: 1.0.0}", "big.yaml": "replicas: 9"}
	for name, content := range app {
		repository["charts/app/"+name] = content
	}
	c.fetched("gitrepositories/charts", "spec: {url: git}\n", "main", tarball("", repository))
	const git = "chart: {spec: {chart: ./charts/app, sourceRef: {kind: GitRepository}, valuesFiles: [%s]}}"
	c.expect(given{spec: fmt.Sprintf(git, "")}, given{spec: fmt.Sprintf(git, "charts/app/values.yaml, big.yaml")}, want{objects: moreReplicas})
	c.expect(given{spec: fmt.Sprintf(git, "")}, given{spec: fmt.Sprintf(git, "new.yaml")}, want{notChecked: "not among its files, but the change may bring other files"})
}

func TestAVersionThatIsGoneFromItsRepositoryIsNoFaultWhileFluxHasIt(t *testing.T) {
	c, repository := newCluster(t), newServer()
	repository.publish("app", "2.0.0", app)
	c.fetched("helmcharts/apps-web", chartOfApp, "1.0.0", nil)
	c.serve(throughAPI+"helmcharts/apps-web", []byte("another file"))
	c.serve(sources+"helmrepositories/charts", toJSON("spec: {url: "+repository.URL+"}"))
	want{notChecked: "but Flux has its copy"}.check(t, c.renderer().Compare(t.Context(), render.ReleaseInput{}, given{}.side("web", "")))
}

func TestTheChartSeesTheClustersCapabilities(t *testing.T) {
	c := newCluster(t)
	c.fetched("helmcharts/apps-web", chartOfApp, "1.0.0", pack("app", "1.0.0", withData(`{{ with .Values.ask }}{{ with $.Capabilities }}
    {{- fail (print .KubeVersion.Version (.APIVersions.Has "apps/v1/Deployment") (.APIVersions.Has "batch/v1")) }}{{ end }}{{ end }}`).with(files{
		"templates/custom.yaml": "{{ if .Values.custom }}{apiVersion: example.com/v1, kind: Thing, metadata: {name: a}}{{ end }}",
	})))
	c.expect(given{}, set("ask: true"), want{invalid: "v1.30.2-gke.1true false"})
	c.expect(given{}, set("ingress: {enabled: true}"), want{objects: "added Ingress/web", invalid: "the cluster does not serve networking.k8s.io/v1/Ingress"})
	c.expect(given{}, set("custom: true"), want{objects: "added Thing/a", notChecked: "Thing/a: the cluster does not serve its kind"})
}

func TestTheRevertOfARefusedChangeIsSound(t *testing.T) {
	c := newCluster(t)
	c.fetched("helmcharts/apps-web", chartOfApp, "1.0.0", pack("app", "1.0.0", app))
	refused := given{values: "selector: b", status: "{conditions: [{type: Ready, status: 'False'}], history: [{version: 2, status: failed}, {version: 1, status: deployed}]}"}
	c.expect(refused, given{}, want{objects: restarts, notChecked: "what is deployed is not known"})
	c.revision(1, `manifest: '{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, labels: {helm.toolkit.fluxcd.io/name: web}},
  spec: {replicas: 1, selector: {matchLabels: {app: web}},
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: app, image: "nginx:1.0", imagePullPolicy: IfNotPresent}]}}}}'`)
	c.expect(refused, given{}, want{})
	c.expect(refused, set("selector: c"), want{objects: restarts, invalid: "spec.selector is immutable"})
}

func TestTheFixOfABrokenTemplateIsComparedWithWhatHelmLastDid(t *testing.T) {
	c := newCluster(t)
	c.fetched("helmcharts/apps-web", chartOfApp, "1.0.0", pack("app", "1.0.0", app))
	c.revision(1, "{config: {persistence: {enabled: true}}, apply_method: ssa}")
	broken := given{values: "ingress: null", status: "history: [{version: 1, status: deployed, configDigest: '" + digest.FromString("other").String() + "'}]"}
	c.expect(broken, given{}, want{objects: "removed PersistentVolumeClaim/data"})
	c.expect(broken, set("{persistence: {enabled: true}, resources: {limts: 1}}"), want{objects: moreReplicas, invalid: "the unknown field"})
}
