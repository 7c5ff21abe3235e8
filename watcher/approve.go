package watcher

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	authentication "k8s.io/client-go/kubernetes/typed/authentication/v1"

	"github.com/values-watcher/values-watcher/internal/flux/kube"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// approver is the field manager of an approval. kustomize-controller would remove what one named kubectl has set.
const approver = name + "-approve"

// maxApprover bounds the name in an approval, so that it leaves room for a reason.
const maxApprover = 253

// ApprovalNote returns what follows the token of an approval: who gives it and, unless the reason is "", why.
func ApprovalNote(ctx context.Context, client *kube.Client, reason string) (string, error) {
	if !utf8.ValidString(reason) || text.Spell(reason, "") != reason {
		return "", errors.New("--reason must be one line of printable text")
	}
	note := "by " + cmp.Or(text.Shorten(text.Line(whoAmI(ctx, client)), maxApprover), "an unknown user")
	reason = strings.TrimSpace(reason)
	if reason == "" {
		return note, nil
	}
	note += ": "
	if room := release.MaxApprovalNote - len(note); len(reason) > room {
		return "", fmt.Errorf("--reason has %d bytes, and beside your name there is room for %d", len(reason), room)
	}
	return note + reason, nil
}

// whoAmI returns the name by which the API server knows the user, or "" if it does not say, as before Kubernetes 1.28.
func whoAmI(ctx context.Context, client *kube.Client) string {
	reviews, err := authentication.NewForConfigAndClient(client.Config, client.HTTP)
	if err != nil {
		return ""
	}
	review, err := reviews.SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err != nil {
		return ""
	}
	return review.Status.UserInfo.Username
}

// Approve sets the annotation with which a person lets one change of a release go. It is the only write of
// the commands. The token stands for that change alone, so the patch needs no precondition.
func Approve(ctx context.Context, client *kube.Client, rel *release.Release, token, note string) error {
	value := token + " " + note
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"annotations": release.Annotations{release.ApprovedAnnotation: &value}}})
	if err != nil {
		return err
	}
	_, err = client.Metadata.Resource(kube.Releases(rel.Version)).Namespace(rel.Key.Namespace).
		Patch(ctx, rel.Key.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: approver})
	return err
}
