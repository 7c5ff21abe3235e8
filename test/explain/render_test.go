package explain_test

import (
	"archive/tar"
	"compress/gzip"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
)

// serveChart serves a Helm repository whose chart echo has a Deployment, and a claim unless that is turned off.
func (u user) serveChart() (url string) {
	files := [][2]string{
		{"Chart.yaml", "{apiVersion: v2, name: echo, version: 1.0.0}"},
		{"values.yaml", "{image: {tag: a}, replicas: 1, volume: true}"},
		{"templates/all.yaml", `{{ if .Values.refuse }}{{ fail (print "refused " .Values.refuse) }}{{ end }}
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: {{ .Values.replicas }}
  template: {spec: {containers: [{name: web, image: "web:{{ .Values.image.tag }}"}]}}
{{ if .Values.volume }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
{{ end }}`},
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/index.yaml" {
			fmt.Fprint(w, "{apiVersion: v1, entries: {echo: [{apiVersion: v2, name: echo, version: 1.0.0, urls: [echo.tgz]}]}}")
			return
		}
		zipped := gzip.NewWriter(w)
		defer zipped.Close()
		archive := tar.NewWriter(zipped)
		defer archive.Close()
		for _, file := range files {
			_ = archive.WriteHeader(&tar.Header{Name: "echo/" + file[0], Mode: 0o600, Size: int64(len(file[1]))})
			fmt.Fprint(archive, file[1])
		}
	}))
	u.T.Cleanup(server.Close)
	return server.URL
}

func TestDiffShowsWhatTheChartMakesOfAChange(t *testing.T) {
	u := newUser(t)
	base := filepath.Join(t.TempDir(), "main.yaml")
	others := helmRelease("web", echoChart+fromCfg) + object("source.toolkit.fluxcd.io/v1", "HelmRepository", "charts", "spec: {url: '"+u.serveChart()+"'}")
	u.Must(os.WriteFile(base, []byte(configMap("cfg", "replicas: 1")+others), 0o600))
	diff := func(code int, content string, flags ...string) string {
		return u.diff(code, configMap("cfg", content), append(flags, "--base", base, "--render")...)
	}

	u.has(diff(0, "{replicas: 2, image: {tga: b}}", "--check"), "image.tga is ignored by the chart; did you mean image.tag?", "Deployment/web is changed\n")
	u.has(diff(2, "{replicas: 1, image: {tga: b}}", "--strict", "-o", "json"), `"path": "image.tga"`, "ignored keys: ")
	u.has(diff(0, "{replicas: 1, image: {tag: b}}", "--strict", "-o", "markdown"), "- `Deployment/web` is changed, and restarts its pods")
	u.has(diff(2, "{replicas: 1, volume: false}", "--check"), "PersistentVolumeClaim/data is removed, with its data")
	u.has(diff(2, "{replicas: 1, refuse: this}", "--check"), "web invalid", "refused this")
	substituted := configMap("cfg", "refuse: x${PW}") + others + object("v1", "Secret", "vars", "stringData: {PW: "+password+"}") +
		kustomization("apps", "{prune: true, postBuild: {substituteFrom: [{kind: Secret, name: vars}]}}")
	u.has(u.diff(2, substituted, "--base", base, "--kustomization=apps", "--render", "--check"), "web invalid")
}
