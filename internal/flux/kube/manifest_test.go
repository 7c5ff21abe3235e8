package kube

import (
	"errors"
	"fmt"
	"testing"
)

func TestAManifestGivesTheObjectsThatWereAskedFor(t *testing.T) {
	const manifest = `---
# Source: empty.yaml
---
apiVersion: v1
data:
  file: |
    ---
    kind: Deployment
kind: ConfigMap
metadata: {name: files, namespace: other}
--- # a comment
{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}}
`
	for want, kinds := range map[string][]string{"[ConfigMap other/files Deployment apps/web]": nil, "[Deployment apps/web]": {"Deployment"}} {
		objects, err := parseManifest(manifest, "apps", 1000, kinds)
		var got []string
		for _, o := range objects {
			got = append(got, o.Kind+" "+o.Namespace+"/"+o.Name)
		}
		if err != nil || fmt.Sprint(got) != want {
			t.Errorf("got %v, %v; want %s", got, err, want)
		}
	}
}

func TestAManifestThatCannotBeReadIsNotQuoted(t *testing.T) {
	for _, manifest := range []string{"password: [hunter2", "password: hunter2, which is too long"} {
		if _, err := parseManifest(manifest, "apps", 20, nil); !errors.Is(err, ErrUnreadableRevision) {
			t.Errorf("%s: %v", manifest, err)
		}
	}
}
