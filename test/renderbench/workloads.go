package main

import (
	"fmt"

	"helm.sh/helm/v4/pkg/chart/v2/loader"
)

const (
	namespace   = "apps"
	kubeVersion = "1.34"
)

// workload is one change, made to each of some releases of a chart.
type workload struct {
	title, chart  string
	releases      int
	before, after side
}

type side struct {
	archive
	values values
}

// workloads returns those that -only chooses.
func (b *bench) workloads(s *stage, charts []chart) (chosen []workload) {
	for _, c := range charts {
		wants := func(kind string) bool { return b.only.MatchString(c.name + "/" + kind) }
		add := func(what string, releases int, before, after side) {
			chosen = append(chosen, workload{c.name + " " + what, c.name, releases, before, after})
		}
		current := side{c.versions[0], s.readValues(c, "values")}
		var edited side
		if wants("edit") || wants("many") {
			edited = side{current.archive, loader.MergeMaps(current.values, s.editOf(c, current))}
		}
		if wants("edit") {
			add(current.version+", one edit", 1, current, edited)
		}
		if wants("many") {
			add(fmt.Sprintf("%s, one edit in %d releases", current.version, b.releases), b.releases, current, edited)
		}
		if wants("upgrade") && len(c.versions) > 1 {
			previous := side{c.versions[1], current.values}
			add(previous.version+" to "+current.version, 1, previous, current)
		}
	}
	return chosen
}

func releaseName(i int) string { return fmt.Sprintf("web%d", i) }

func (s *stage) diffCommand(w workload) command {
	before, after := s.write("old.yaml", s.manifests(w, w.before)), s.write("new.yaml", s.manifests(w, w.after))
	return command{
		args:     []string{s.program, "diff", "--base", before, "-f", after, "--render", "--kube-version", kubeVersion, "-o", "json"},
		releases: w.releases,
	}
}

const repositoryManifest = `apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmRepository
metadata: {name: charts, namespace: %s}
spec: {interval: 1h, url: %q}
`

const releaseManifest = `---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: %s, namespace: %s}
spec:
  interval: 1h
  chart: {spec: {chart: %q, version: %q, sourceRef: {kind: HelmRepository, name: charts}}}
  values: %s
`

func (s *stage) manifests(w workload, of side) []byte {
	manifests := fmt.Appendf(nil, repositoryManifest, namespace, s.url)
	for i := range w.releases {
		manifests = fmt.Appendf(manifests, releaseManifest, releaseName(i), namespace, w.chart, of.version, s.encode(of.values))
	}
	return manifests
}

// templateCommands returns two runs of Helm for each release: before the change, and after it.
func (s *stage) templateCommands(w workload) (commands []command) {
	before, after := s.write("old.values.json", s.encode(w.before.values)), s.write("new.values.json", s.encode(w.after.values))
	for i := range w.releases {
		commands = append(commands, s.templateCommand(releaseName(i), w.before.archive, before), s.templateCommand(releaseName(i), w.after.archive, after))
	}
	return commands
}

func (s *stage) templateCommand(release string, chart archive, valuesFile string) command {
	return s.helmCommand("template", release, chart.path, "--namespace", namespace, "--values", valuesFile, "--kube-version", kubeVersion)
}
