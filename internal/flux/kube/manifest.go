package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/workload"
)

// objectsPerLimit bounds one object by a part of the limit on its revision. To parse YAML takes many times its size.
const objectsPerLimit = 16

var documentStart = regexp.MustCompile(`(?m)^---.*$`)

// Manifest reads the objects of some kinds from one revision in Helm's storage, or all of them if no kind is given.
// The limit is as for GetRevision. No error quotes the content.
func (c *Client) Manifest(ctx context.Context, storedAs release.Key, revision int, limit int64, kinds ...string) (*workload.RevisionManifest, error) {
	var stored struct {
		Namespace string `json:"namespace"`
		Manifest  string `json:"manifest"`
		Info      struct {
			LastDeployed string `json:"last_deployed"`
		} `json:"info"`
	}
	if err := c.GetRevision(ctx, storedAs, revision, limit, &stored); err != nil {
		return nil, err
	}
	objects, err := parseManifest(stored.Manifest, cmp.Or(stored.Namespace, storedAs.Namespace), int(limit/objectsPerLimit), kinds)
	if err != nil {
		return nil, err
	}
	return &workload.RevisionManifest{DeployedAt: release.ParseTime(stored.Info.LastDeployed), Objects: objects}, nil
}

func parseManifest(manifest, namespace string, maxObject int, kinds []string) (objects []workload.ManifestObject, err error) {
	for _, document := range documentStart.Split(manifest, -1) {
		if !mayBeOf(document, kinds) {
			continue
		}
		if len(document) > maxObject {
			return nil, ErrUnreadableRevision
		}
		var head struct {
			APIVersion string `json:"apiVersion"`
			Kind       string `json:"kind"`
			Metadata   struct {
				Name      string            `json:"name"`
				Namespace string            `json:"namespace"`
				Labels    map[string]string `json:"labels"`
			} `json:"metadata"`
		}
		encoded, err := yaml.YAMLToJSON([]byte(document))
		if err != nil {
			return nil, ErrUnreadableRevision
		}
		_ = json.Unmarshal(encoded, &head) // a field of another type is skipped
		if head.Kind != "" && (len(kinds) == 0 || slices.Contains(kinds, head.Kind)) {
			m := head.Metadata
			objects = append(objects, workload.ManifestObject{
				APIVersion: head.APIVersion, Kind: head.Kind, Namespace: cmp.Or(m.Namespace, namespace), Name: m.Name, Labels: m.Labels, JSON: encoded,
			})
		}
	}
	return objects, nil
}

// mayBeOf spares the parser a document whose kind stands on a line of its own, as Flux writes it, and is not wanted.
func mayBeOf(document string, kinds []string) bool {
	_, rest, found := strings.Cut(document, "\nkind: ")
	kind, _, _ := strings.Cut(rest, "\n")
	return len(kinds) == 0 || !found || slices.ContainsFunc(kinds, func(wanted string) bool { return strings.Contains(kind, wanted) })
}
