package kustomize

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/values-watcher/values-watcher/internal/command/manifest"
	"github.com/values-watcher/values-watcher/internal/command/repository"
)

func TestABuildInPartsIsTheSameAsAWholeOne(t *testing.T) {
	defer func(files, from int) { partFiles, splitFrom = files, from }(partFiles, splitFrom)
	partFiles, splitFrom = 2, 4
	pod := func(name, source string) string {
		return fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {name: %s}, spec: {containers: [{image: app, envFrom: [{configMapRef: {name: %s}}]}]}}", name, source)
	}
	app := func(name, more string) string {
		return "{resources: [pod.yaml], configMapGenerator: [{name: " + name + "-env, literals: [a=1]}], " + more + "}"
	}
	top := func(more string) string { return "{resources: [../base], " + more + "}" }
	standard := map[string]string{"top/kustomization.yaml": top(""), "base/kustomization.yaml": "resources: [a, b, c, d, e, f]"}
	for _, name := range []string{"a", "b", "c", "d", "e", "f"} {
		standard["base/"+name+"/kustomization.yaml"], standard["base/"+name+"/pod.yaml"] = app(name, ""), pod(name, name+"-env")
	}
	for name, c := range map[string]struct {
		files map[string]string
		split bool
	}{
		"plain":                  {nil, true},
		"settings for each":      {map[string]string{"top/kustomization.yaml": top(`namespace: x, images: [{name: app, newTag: "2"}], patches: [{target: {name: a}, patch: '[{"op": "add", "path": "/x", "value": 1}]'}]`)}, true},
		"a generator above":      {map[string]string{"top/kustomization.yaml": top("configMapGenerator: [{name: all}]"), "base/f/pod.yaml": pod("f", "all")}, true},
		"another's generator":    {map[string]string{"base/f/pod.yaml": pod("f", "a-env")}, false},
		"a merge":                {map[string]string{"top/kustomization.yaml": top("configMapGenerator: [{name: a-env, behavior: merge, literals: [b=1]}]")}, false},
		"a patch with no target": {map[string]string{"top/kustomization.yaml": top("patches: [{patch: '{apiVersion: v1, kind: Pod, metadata: {name: a}, x: 1}'}]")}, false},
		"a new name":             {map[string]string{"base/a/kustomization.yaml": app("a", "namePrefix: x-"), "base/f/pod.yaml": pod("f", "a-env")}, false},
		"an object twice":        {map[string]string{"base/f/pod.yaml": pod("a", "f-env")}, false},
	} {
		t.Run(name, func(t *testing.T) {
			request, files := &repository.BuildRequest{Top: t.TempDir(), Path: "top", Spec: []byte("{}")}, maps.Clone(standard)
			maps.Copy(files, c.files)
			for name, content := range files {
				name = filepath.Join(request.Top, name)
				if os.MkdirAll(filepath.Dir(name), 0o700) != nil || os.WriteFile(name, []byte(content), 0o600) != nil {
					t.Fatal("cannot write", name)
				}
			}
			folder := filepath.Join(request.Top, request.Path)
			whole, _ := buildWhole(folder, newRecorder(request.Top))
			parts, split := buildInParts(folder, newRecorder(request.Top))
			if split != c.split {
				t.Fatalf("split: got %t, want %t", split, c.split)
			}
			var documents []manifest.Document
			for _, o := range whole {
				documents = append(documents, o.Document)
			}
			if diff := cmp.Diff(sorted(documents), sorted(parts)); split && (diff != "" || len(parts) < 12) {
				t.Errorf("%d objects (-whole +parts):\n%s", len(parts), diff)
			}
		})
	}
}

func sorted(documents []manifest.Document) (objects []string) {
	for _, d := range documents {
		objects = append(objects, string(d.JSON))
	}
	slices.Sort(objects)
	return objects
}
