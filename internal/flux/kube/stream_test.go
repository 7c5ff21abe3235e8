package kube

import (
	"encoding/json"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/values-watcher/values-watcher/internal/flux/release"
)

func TestListIsDecodedWholeOrNotAtAll(t *testing.T) {
	const list = `{"kind":"L","items":[{"metadata":{"name":"a"},"spec":{"suspend":"odd"}},{"metadata":{"name":"b"}}],"metadata":{"resourceVersion":"7"}}`
	decode := func(text string) (found string, err error) {
		var meta metav1.ListMeta
		err = decodeList(json.NewDecoder(strings.NewReader(text)), &meta, func(obj *release.HelmRelease) { found += obj.Metadata.Name })
		return found + meta.ResourceVersion, err
	}
	for text, want := range map[string]string{list: "ab7", `{"items":null,"metadata":{"resourceVersion":"7"}}`: "7"} {
		if got, err := decode(text); got != want || err != nil {
			t.Errorf("got %q, %v from %s; want %q", got, err, text, want)
		}
	}
	// A list that passed for whole would make the watcher forget the releases that it lacks.
	for end := range len(list) {
		if _, err := decode(list[:end]); err == nil {
			t.Errorf("no error from %s", list[:end])
		}
	}
}
