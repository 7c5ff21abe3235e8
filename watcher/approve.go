package watcher

import (
	"context"
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/values-watcher/values-watcher/internal/flux/kube"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// approver is the field manager of an approval. kustomize-controller would remove what one named kubectl has set.
const approver = name + "-approve"

// Approve sets the annotation with which a person lets one change of a release go. It is the only write of
// the commands. The token stands for that change alone, so the patch needs no precondition.
func Approve(ctx context.Context, client *kube.Client, rel *release.Release, token string) error {
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"annotations": release.Annotations{release.ApprovedAnnotation: &token}}})
	if err != nil {
		return err
	}
	_, err = client.Metadata.Resource(kube.Releases(rel.Version)).Namespace(rel.Key.Namespace).
		Patch(ctx, rel.Key.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: approver})
	return err
}
