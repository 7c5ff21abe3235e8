package main

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"

	"sigs.k8s.io/yaml"
)

const servedFolder = "served"

// chart is the versions of one name, the highest first.
type chart struct {
	name     string
	versions []archive
	// folder is where the chart came from, and where its values are.
	folder string
}

type archive struct{ version, path string }

// serve starts a Helm repository on loopback with the charts of some folders, and returns those.
func (s *stage) serve(folders []string) (charts []chart) {
	served := filepath.Join(s.dir, servedFolder)
	origins := map[string]string{}
	for _, folder := range folders {
		for _, file := range s.pack(folder) {
			content, err := os.ReadFile(file)
			s.must(err)
			s.write(filepath.Join(servedFolder, filepath.Base(file)), content)
			origins[filepath.Base(file)] = folder
		}
	}
	s.output(s.helmCommand("repo", "index", served))
	server := httptest.NewServer(s.fileServer(served))
	s.Cleanup(server.Close)
	s.url = server.URL

	var index struct {
		Entries map[string][]struct {
			Version string
			URLs    []string
		}
	}
	content, err := os.ReadFile(filepath.Join(served, "index.yaml"))
	s.must(err)
	s.must(yaml.Unmarshal(content, &index))
	for _, name := range slices.Sorted(maps.Keys(index.Entries)) {
		entries := index.Entries[name] // Helm has sorted them
		c := chart{name: name, folder: origins[entries[0].URLs[0]]}
		for _, entry := range entries {
			c.versions = append(c.versions, archive{entry.Version, filepath.Join(served, entry.URLs[0])})
		}
		charts = append(charts, c)
	}
	return charts
}

// pack returns the archives of a folder's charts, and makes those that it lacks.
func (s *stage) pack(folder string) []string {
	packed, err := os.MkdirTemp(s.dir, "packed-")
	s.must(err)
	for _, file := range s.glob(folder, "*", "Chart.yaml") {
		s.output(s.helmCommand("package", filepath.Dir(file), "--destination", packed))
	}
	archives := slices.Concat(s.glob(folder, "*.tgz"), s.glob(packed, "*.tgz"))
	if len(archives) == 0 {
		s.Fatalf("%s has no NAME.tgz and no NAME/Chart.yaml", folder)
	}
	return archives
}

func (s *stage) glob(pattern ...string) []string {
	paths, err := filepath.Glob(filepath.Join(pattern...))
	s.must(err)
	return paths
}

// fileServer adds an ETag to Go's, which gives Last-Modified and answers conditional requests.
func (s *stage) fileServer(folder string) http.Handler {
	tags := map[string]string{}
	for _, file := range s.glob(folder, "*") {
		content, err := os.ReadFile(file)
		s.must(err)
		tags["/"+filepath.Base(file)] = fmt.Sprintf(`"%x"`, sha256.Sum256(content))
	}
	files := http.FileServer(http.Dir(folder))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("ETag", tags[r.URL.Path])
		files.ServeHTTP(w, r)
	})
}
