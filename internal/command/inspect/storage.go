package inspect

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/values-watcher/values-watcher/internal/command/preview"
	"github.com/values-watcher/values-watcher/internal/flux/kube"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/text"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

const (
	// maxRevision bounds what one revision may unpack to.
	maxRevision = 32 << 20
	// maxStoredValues bounds the memory that the values of all of a release's revisions take.
	maxStoredValues = 96 << 20
)

// storageSecret is the Secret in which Helm keeps one revision.
type storageSecret struct {
	Metadata struct {
		Name string `json:"name"`
	} `json:"metadata"`
	Data struct {
		Release []byte `json:"release"`
	} `json:"data"`
}

// Stored reads Helm's storage, oldest first. The notes say what it could not.
func (in *Inspector) Stored(obj *release.HelmRelease) (stored []preview.StoredRevision, notes []string) {
	return in.storedWith(obj, "")
}

// StoredDeployed is Stored for a caller who needs only the deployed revision, of many releases. It names that revision if it can,
// since for a list by labels alone the API server goes through all the Secrets of the namespace.
func (in *Inspector) StoredDeployed(obj *release.HelmRelease) (stored []preview.StoredRevision, notes []string) {
	if number := obj.DeployedRevision(); number > 0 {
		stored, notes = in.storedWith(obj, fields.OneTermEqualSelector("metadata.name", kube.RevisionSecret(obj.StoredAs(), number)).String())
	}
	if len(stored) == 1 && stored[0].Status == "deployed" {
		return stored, notes
	}
	return in.Stored(obj) // Flux's history is not Helm's, as after a helm rollback
}

func (in *Inspector) storedWith(obj *release.HelmRelease, fieldSelector string) (stored []preview.StoredRevision, notes []string) {
	key := obj.StoredAs()
	if obj.Remote() {
		return nil, []string{"Helm's storage: the release is on another cluster (spec.kubeConfig)"}
	} else if !release.ValidKey(key) {
		return nil, nil
	}
	options := metav1.ListOptions{LabelSelector: labels.Set{"owner": "helm", "name": key.Name}.String(), FieldSelector: fieldSelector}
	room := maxStoredValues
	_, err := kube.List(in.Ctx, in.Client, corev1.SchemeGroupVersion.WithResource("secrets"), key.Namespace, options, func(secret *storageSecret) {
		revision, ok := unpack(secret.Data.Release, &room)
		if ok {
			stored = append(stored, revision)
		} else {
			notes = append(notes, fmt.Sprintf("Secret/%s: it is not a Helm revision, or is too large", text.Name(secret.Metadata.Name)))
		}
	})
	if err != nil {
		return nil, []string{text.Line(fmt.Sprintf("Helm's storage, the Secrets in %s: %s", key.Namespace, text.WhyUnread(err)))}
	}
	slices.SortFunc(stored, func(a, b preview.StoredRevision) int { return a.Number - b.Number })
	return stored, notes
}

// Deployed returns the values of the deployed revision, which are empty if there is none, or nil if that is unknown.
func (in *Inspector) Deployed(obj *release.HelmRelease) (deployed *values.Tree, notes []string) {
	stored, notes := in.StoredDeployed(obj)
	if len(notes) == 0 {
		deployed = values.Stored(nil)
	}
	for _, revision := range stored {
		if revision.Status == "deployed" {
			deployed = revision.Values
		}
	}
	return deployed, notes
}

// unpack reads the few fields that we need. Helm's own decoder is not exported. It takes the memory of the values out of room.
func unpack(data []byte, room *int) (stored preview.StoredRevision, ok bool) {
	var revision struct {
		Version int `json:"version"`
		Info    struct {
			LastDeployed string `json:"last_deployed"`
			Status       string `json:"status"`
			Description  string `json:"description"`
		} `json:"info"`
		Chart struct {
			Metadata struct {
				Version string `json:"version"`
			} `json:"metadata"`
		} `json:"chart"`
		Config json.RawMessage `json:"config"`
	}
	err := kube.DecodeRevision(data, maxRevision, &revision)
	if err != nil {
		return stored, false
	}
	cost := values.Cost(revision.Config)
	if cost > *room {
		return stored, false
	}
	var config map[string]any
	decoder := json.NewDecoder(bytes.NewReader(revision.Config))
	decoder.UseNumber()
	err = decoder.Decode(&config)
	if err != nil && !errors.Is(err, io.EOF) { // a revision without values has no config
		return stored, false
	}
	*room -= cost
	stored = preview.StoredRevision{
		Number: revision.Version, At: release.ParseTime(revision.Info.LastDeployed), ChartVersion: revision.Chart.Metadata.Version,
		Status: revision.Info.Status, Values: values.Stored(config), RolledBackTo: rollbackTarget(revision.Info.Description),
	}
	return stored, true
}

// rollbackTarget reads the description of a rollback, and returns 0 for any other, which may quote a Secret.
func rollbackTarget(description string) (target int) {
	_, _ = fmt.Sscanf(description, "Rollback to %d", &target)
	return target
}
