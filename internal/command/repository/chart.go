package repository

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"
)

const chartFile = "Chart.yaml"

// Chart is what the files of a chart in the repository say of it.
type Chart struct {
	// Name and Version are "" for a packaged chart, and for one whose Chart.yaml cannot be read.
	Name, Version string
	// Digest covers its files, those of the charts that it takes from the same source, and its values files.
	Digest string
	// Files are their names in the repository.
	Files []string
	// Absent means that the artifact has no chart there. Foreign means that it may come from another repository.
	Absent, Foreign bool
}

// Chart looks at the chart at a path.
func (a *Artifact) Chart(at string, valuesFiles []string) *Chart {
	return a.charts.Get(fmt.Sprintf("%q %q", at, valuesFiles), func() *Chart {
		own := Clean(at)
		metadata, paths := a.metadataIn(path.Join(own, chartFile)), a.withLocalDependencies(nil, own)
		for _, name := range valuesFiles {
			paths = append(paths, Clean(name))
		}
		return &Chart{
			Name: metadata.Name, Version: metadata.Version, Digest: a.digest(paths...), Files: a.inRepository(paths),
			Absent: a.files[own] == nil && a.files[path.Join(own, chartFile)] == nil, Foreign: len(a.foreignIn(paths)) > 0,
		}
	})
}

// withLocalDependencies adds to some folders that of a chart, and those of the charts that it takes from the same source, to any depth.
func (a *Artifact) withLocalDependencies(folders []string, chart string) []string {
	if slices.Contains(folders, chart) {
		return folders
	}
	folders = append(folders, chart)
	for _, name := range []string{chartFile, "Chart.lock", "requirements.yaml", "requirements.lock"} { // source-controller may go by any of these
		for _, dependency := range a.metadataIn(path.Join(chart, name)).Dependencies {
			if relative, isLocal := strings.CutPrefix(dependency.Repository, "file://"); isLocal {
				folders = a.withLocalDependencies(folders, Clean(path.Join(chart, relative)))
			}
		}
	}
	return folders
}

type chartMetadata struct {
	Name         string `json:"name"`
	Version      string `json:"version"`
	Dependencies []struct {
		Repository string `json:"repository"`
	} `json:"dependencies"`
}

func (a *Artifact) metadataIn(name string) (metadata chartMetadata) {
	if f := a.files[name]; f != nil {
		_ = yaml.Unmarshal(f.content, &metadata) // rendering says what is wrong with it
	}
	return metadata
}
