package preview

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/fluxcd/pkg/apis/meta"
	"sigs.k8s.io/yaml"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

const (
	// absent and unread stand for the content of a source that does not exist, or could not be read.
	absent, unread = "(absent)", "(unread)"

	stalled = `conditions: [{type: Stalled, status: "True", reason: RetriesExceeded}, {type: Ready, status: "False", reason: UpgradeFailed}]`
)

// given is the release apps/web on one side of a change, in YAML.
type given struct {
	// configMap and secret are the values files of its sources. It reads each that is not "".
	configMap, secret string
	spec, status      string
	annotations       map[string]string
	unwatched         bool
}

func decode(t *testing.T, document string, into any) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(document), into); err != nil {
		t.Fatal(err)
	}
}

func (g given) side(t *testing.T) Side {
	t.Helper()
	obj := &release.HelmRelease{}
	obj.Metadata.Namespace, obj.Metadata.Name, obj.Metadata.Annotations = "apps", "web", g.annotations
	obj.Metadata.Labels = map[string]string{release.WatchLabel: fmt.Sprint(!g.unwatched)}
	decode(t, g.spec, &obj.Spec)
	decode(t, g.status, &obj.Status)
	var view source.View
	for _, from := range [][2]string{{source.ConfigMap, g.configMap}, {source.Secret, g.secret}} {
		if kind, content := from[0], from[1]; content != "" {
			obj.Spec.ValuesFrom = append(obj.Spec.ValuesFrom, meta.ValuesReference{Kind: kind, Name: "common"})
			view = append(view, readingOf(content))
		}
	}
	for i := range view {
		view[i].Use = obj.Release().Uses()[i]
	}
	return Side{Object: obj, Sources: view}
}

func readingOf(content string) source.Reading {
	switch content {
	case absent:
		return source.Reading{Last: source.KeyContent{Presence: source.ObjectMissing}}
	case unread:
		return source.Reading{Last: source.KeyContent{Presence: source.Unread}, Err: errors.New("no answer")}
	}
	return source.Reading{Last: source.KeyContent{Presence: source.Found, Content: source.NewContent(content), Hash: uint64(sha256.Sum256([]byte(content))[0])}}
}

// attempted returns the line of a status that says that Flux last attempted some values, which are one line.
func attempted(line string) string {
	return fmt.Sprintf("lastAttemptedConfigDigest: sha256:%x\n", sha256.Sum256([]byte(line+"\n")))
}

func stored(t *testing.T, number int, status, document string) StoredRevision {
	t.Helper()
	var config map[string]any
	decode(t, document, &config)
	return StoredRevision{Number: number, Status: status, Values: values.Stored(config)}
}

// spellChanges writes "path from>to" for each change, with - for no value and * for a masked one.
func spellChanges(changes []PathReport) string {
	spell := func(v *ValueReport) any {
		if v != nil && v.Masked {
			return "*"
		}
		return cmp.Or(v, &ValueReport{Value: "-"}).Value
	}
	var lines []string
	for _, c := range changes {
		lines = append(lines, fmt.Sprintf("%s %v>%v", c.Path, spell(c.From), spell(c.To)))
	}
	return strings.Join(lines, ", ")
}

// want is what a report says. The message need only be a part of the real one, unless it is "".
type want struct {
	effect           Effect
	message, changes string
}

func (w want) check(t *testing.T, r ReleaseReport) {
	t.Helper()
	got := want{r.Effect, r.Message, spellChanges(r.Changes)}
	if w.message != "" && strings.Contains(r.Message, w.message) {
		got.message = w.message
	}
	if got != w {
		t.Errorf("got %q, want %q", got, w)
	}
}
