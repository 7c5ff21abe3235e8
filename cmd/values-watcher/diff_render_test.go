//go:build !controller

package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
)

// disguising is a template that gives a password many forms, beside a value that is no secret.
const disguising = `{{ $pw := .Values.password }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: web
  labels: {helm.sh/chart: app-{{ .Chart.Version }}}
  annotations: {checksum/login: {{ sha256sum $pw }}, {{ lower $pw }}: key}
data:
  level: {{ .Values.level }}
  encoded: {{ b64enc $pw }}
  cut: {{ substr 2 9 $pw }}
  file: "level: {{ .Values.level }}\nurl: db://app:{{ $pw }}@db\n"
---
{apiVersion: v1, kind: Secret, metadata: {name: login}, data: {password: {{ b64enc $pw }}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: of-{{ lower $pw }}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec: {template: {spec: {containers: [{name: web, image: "web:{{ $pw }}", args: [{{ b64enc $pw }}, a], env: [{name: {{ upper $pw }}, value: {{ $pw }}}]}]}}}
`

// chartServer is a Helm repository with the versions 1.0.0 and 1.1.0 of the chart app.
type chartServer struct {
	*httptest.Server
	t         *testing.T
	downloads atomic.Int32
}

func newChartServer(t *testing.T) *chartServer {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	t.Setenv("HOME", t.TempDir())
	s, served := &chartServer{t: t}, map[string][]byte{"/index.yaml": []byte("entries:\n  app:\n")}
	for _, version := range []string{"1.0.0", "1.1.0"} {
		var packed bytes.Buffer
		zipped := gzip.NewWriter(&packed)
		entries := tar.NewWriter(zipped)
		for name, content := range map[string]string{"Chart.yaml": "{apiVersion: v2, name: app, version: " + version + "}", "templates/all.yaml": disguising} {
			_ = entries.WriteHeader(&tar.Header{Name: "app/" + name, Size: int64(len(content)), Mode: 0o600}) // a buffer does not fail
			_, _ = entries.Write([]byte(content))
		}
		_, _ = entries.Close(), zipped.Close()
		served["/"+version] = packed.Bytes()
		served["/index.yaml"] = fmt.Appendf(served["/index.yaml"], "  - {version: %s, urls: [%[1]s], digest: %x}\n", version, sha256.Sum256(packed.Bytes()))
	}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/index.yaml" {
			s.downloads.Add(1)
		}
		_, _ = w.Write(served[r.URL.Path])
	}))
	t.Cleanup(s.Close)
	return s
}

// manifests writes a release of the chart, with its sources, and returns the file's path.
func (s *chartServer) manifests(version, level, password string) string {
	path := filepath.Join(s.t.TempDir(), "all.yaml")
	content := fmt.Sprintf(`{apiVersion: source.toolkit.fluxcd.io/v1, kind: HelmRepository, metadata: {name: charts}, spec: {url: %q}}
---
{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {values.yaml: 'password: %s'}}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: web}
spec:
  interval: 1h
  chart: {spec: {chart: app, version: %q, sourceRef: {kind: HelmRepository, name: charts}}}
  valuesFrom: [{kind: Secret, name: db}]
  values: {level: %s}`, s.URL, password, version, level)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		s.t.Fatal(err)
	}
	return path
}

// diff returns all that the command prints.
func (s *chartServer) diff(base, next string, flags ...string) string {
	s.t.Helper()
	var printed strings.Builder
	cmd := newRootCommand()
	cmd.SetOut(&printed)
	cmd.SetErr(&printed)
	cmd.SetArgs(append([]string{"diff", "--render", "--check", "--base", base, "-f", next}, flags...))
	if err := cmd.ExecuteContext(s.t.Context()); err != nil {
		s.t.Fatal(err, printed.String())
	}
	return printed.String()
}

func TestASecretThatAChartEncodesCutsAndHashesIsInNoFormat(t *testing.T) {
	s, passwords := newChartServer(t), []string{"Canary9f3kQ", "Marker7x2zLw"}
	var traces []string
	for _, password := range passwords {
		traces = append(traces, password, strings.ToLower(password), strings.ToUpper(password), password[2:9],
			base64.StdEncoding.EncodeToString([]byte(password)), fmt.Sprintf("%x", sha256.Sum256([]byte(password))))
	}
	base, next := s.manifests("1.0.0", "info", passwords[0]), s.manifests("1.1.0", "debug", passwords[1])
	revealed := s.diff(base, next, "-o", "json", "--show-secrets")
	for _, format := range []string{"", "json", "yaml", "markdown"} {
		report := s.diff(base, next, "--output="+format)
		for _, trace := range traces {
			if strings.Contains(report, trace) || !strings.Contains(revealed, trace) {
				t.Errorf("%s must show only with --show-secrets, and -o %q gives:\n%s", trace, format, report)
			}
		}
		if !strings.Contains(report, "data.password") || !strings.Contains(report, "data.level") || strings.Count(report, "debug") != 2 {
			t.Errorf("-o %q lacks the Secret's key, or the value and the field that are no secret:\n%s", format, report)
		}
	}
}

func TestARangeThatWasRenderedIsNotUnknown(t *testing.T) {
	s := newChartServer(t)
	for versions, want := range map[[2]string]string{
		{"1.0.x", "1.x"}:   "web   upgrade   the chart changes from 1.0.0 to 1.1.0",
		{"1.0.0", ">=1"}:   "web   upgrade   the chart changes from 1.0.0 to 1.1.0",
		{"1.x", ">=1.0.0"}: "web   none\n",
		{"1.x", "1.1.0"}:   "web   none\n",
	} {
		if report := s.diff(s.manifests(versions[0], "info", "Canary9f3kQ"), s.manifests(versions[1], "info", "Canary9f3kQ"), "--strict"); !strings.HasPrefix(report, want) {
			t.Errorf("%v: got %q, want %q", versions, report, want)
		}
	}
	if downloads := s.downloads.Load(); downloads != 2 {
		t.Errorf("the two charts were downloaded %d times, though the user has a cache", downloads)
	}
}
