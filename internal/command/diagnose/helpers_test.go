package diagnose

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/cespare/xxhash/v2"
	jsonpatch "github.com/evanphx/json-patch/v5"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/yaml"

	"github.com/values-watcher/values-watcher/internal/api"
	"github.com/values-watcher/values-watcher/internal/command/assess"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
)

var (
	now          = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	errForbidden = apierrors.NewForbidden(corev1.Resource("secrets"), "x", errors.New("no"))
)

// healthy is a Ready, watched release. Every other one is this with patches on top.
const healthy = `
apiVersion: helm.toolkit.fluxcd.io/v2
metadata:
  name: web
  namespace: apps
  generation: 2
  creationTimestamp: 2026-01-01T00:00:00Z
  labels: {valueswatcher.dev/watch: enabled}
spec:
  interval: 1h0m0s
  valuesFrom: [{kind: ConfigMap, name: cfg}]
status:
  observedGeneration: 2
  lastAttemptedGeneration: 2
  lastAttemptedRevision: 1.0.0
  history: [{version: 1, status: deployed}]
`

// Patches.
const (
	fromSecret = `spec: {valuesFrom: [{kind: Secret, name: creds}]}`
	suspended  = `spec: {suspend: true}`
	uninstalls = `spec: {upgrade: {remediation: {strategy: uninstall, retries: 1}}}`
	failedOnce = `status: {failures: 1, upgradeFailures: 1, history: [{version: 2, status: failed}]}`
	oldAPI     = `{apiVersion: helm.toolkit.fluxcd.io/v2beta1, status: {history: null, lastAttemptedConfigDigest: null, lastAttemptedGeneration: null}}`
	neverTried = `status: {observedGeneration: -1, lastAttemptedGeneration: null, lastAttemptedRevision: null, lastAttemptedConfigDigest: null, history: null}`
	deleting   = `metadata: {deletionTimestamp: "2026-03-01T11:00:00Z", finalizers: [finalizers.fluxcd.io]}`
)

const (
	// attempted is what Flux last attempted, unless a scene says otherwise, in the form that Flux digests.
	attempted = "password: hunter2\n"
	// Stand-ins for a key's content.
	gone      = "<no object>"
	keyless   = "<no key>"
	forbidden = "<forbidden>"

	upgradeFailure = "Helm upgrade failed for release apps/web with chart app@1.0.0: "
)

type condition = release.WrittenCondition

// is returns a condition that has held for ten seconds.
func is(conditionType, status, reason, message string) condition {
	return condition{Type: conditionType, Status: status, Reason: reason, Message: message, ObservedGeneration: 2, LastTransitionTime: ago(10 * time.Second)}
}

func old(c condition) condition {
	c.LastTransitionTime = ago(time.Hour)
	return c
}

func ago(d time.Duration) string { return now.Add(-d).Format(time.RFC3339) }

func stalled(cause string) []condition {
	return []condition{
		is("Stalled", "True", "RetriesExceeded", "Failed to upgrade after 1 attempt(s)"),
		is("Ready", "False", "UpgradeFailed", upgradeFailure+cause),
		is("Released", "False", "UpgradeFailed", upgradeFailure+cause),
	}
}

func notReady(reason, message string) []condition {
	return []condition{is("Reconciling", "True", "Progressing", "Fulfilling prerequisites"), is("Ready", "False", reason, message)}
}

func requested(token string) string {
	return fmt.Sprintf(`metadata: {annotations: {reconcile.fluxcd.io/requestedAt: %q}}`, token)
}

// scene is a release and its surroundings.
type scene struct {
	patches    []string
	conditions []condition // nil is Ready
	// data is the content of the sources by name; any other holds attempted.
	data    map[string]string
	written time.Duration // how long ago; 0 is a day
	others  map[string]scene
	around  *around
	trail   *trail
	place   api.Place
	options Options
	// crowd is how many releases like this one have drawn on the namespace's budgets before it.
	crowd int
}

func (s scene) object(t *testing.T, name string) *release.HelmRelease {
	t.Helper()
	document := []byte(`{}`)
	digest := fmt.Sprintf(`{metadata: {name: %s}, status: {lastAttemptedConfigDigest: "sha256:%x"}}`, name, sha256.Sum256([]byte(attempted)))
	for _, patch := range append([]string{healthy, digest}, s.patches...) {
		asJSON, err := yaml.YAMLToJSON([]byte(patch))
		if err == nil {
			document, err = jsonpatch.MergePatch(document, asJSON)
		}
		if err != nil {
			t.Fatalf("patch %s: %v", patch, err)
		}
	}
	obj := &release.HelmRelease{}
	if err := json.Unmarshal(document, obj); err != nil {
		t.Fatal(err)
	}
	if obj.Status.Conditions = s.conditions; s.conditions == nil {
		obj.Status.Conditions = []condition{is("Ready", "True", "InstallSucceeded", "")}
	}
	return obj
}

// diagnose explains a scene that has a trail, and gives the status of any other.
func (s scene) diagnose(t *testing.T) Report {
	t.Helper()
	if s.trail != nil {
		return Explain(s.stage(t))
	}
	return Status(s.stage(t))
}

// decisive returns the first link that is wrong or pending, or else the first that could have been seen and was not. It is zero if there is none.
func (s scene) decisive(t *testing.T) (unseen Link) {
	t.Helper()
	for link := range Follow(s.stage(t)) {
		if link.State == Wrong || link.State == Pending {
			return link
		} else if link.State == Unseen && !link.OutOfReach() && unseen.Name == "" {
			unseen = link
		}
	}
	return unseen
}

func (s scene) stage(t *testing.T) (*assess.Assessment, Cluster, Options) {
	t.Helper()
	obj, ledger := s.object(t, "web"), release.NewLedger()
	for i := range s.crowd {
		ledger.Fit(s.object(t, fmt.Sprint("earlier", i)))
	}
	ledger.Fit(obj)
	c := &cluster{around: *cmp.Or(s.around, &around{}), trail: *cmp.Or(s.trail, &trail{}), secrets: map[source.ID]map[string]source.Content{}}
	c.releases = map[release.Key]ReleaseResult{
		{Namespace: "apps", Name: "web"}:   Found(obj),
		{Namespace: "private", Name: "db"}: {Err: errForbidden},
	}
	for name, other := range s.others {
		c.releases[release.Key{Namespace: "apps", Name: name}] = Found(other.object(t, name))
	}
	var view source.View
	for _, use := range obj.Release().Uses() {
		r := s.read(use)
		if use.Kind == source.Secret && r.Last.Presence == source.Found {
			c.secrets[use.ID] = map[string]source.Content{use.Key: r.Last.Content}
		}
		view = append(view, r)
	}
	placeOf := func(*release.Release) api.Place { return s.place }
	return assess.New(assess.Input{Object: obj, View: view, Settings: &s.options.Settings, Now: now, PlaceOf: placeOf}), c, s.options
}

func (s scene) read(use source.Use) source.Reading {
	content, ok := s.data[use.Name+":"+use.Key]
	if !ok {
		if content, ok = s.data[use.Name]; !ok {
			content = attempted
		}
	}
	r := source.Reading{Use: use}
	switch content {
	case forbidden:
		r.Err = errForbidden
	case gone:
		r.Last.Presence = source.ObjectMissing
	case keyless:
		r.Last = source.KeyContent{Presence: source.KeyMissing, Hint: "did you mean values.yml?", Misplaced: true}
	default:
		r.Last = source.KeyContent{Presence: source.Found, Content: source.NewContent(content), HMAC: "now", Writer: "kubectl", WrittenAt: now.Add(-24 * time.Hour)}
		r.Last.Hash = xxhash.Sum64String(content)
		if s.written != 0 {
			r.Last.WrittenAt = now.Add(-s.written)
		}
	}
	return r
}

// story is a scene and what must be said about it.
type story struct {
	scene
	// codes lists the findings in order; a stuck one ends in "!".
	codes       string
	values      ValuesState
	says, never []string
}

func tell(t *testing.T, stories map[string]story) {
	t.Helper()
	for name, s := range stories {
		t.Run(name, func(t *testing.T) {
			report := s.diagnose(t)
			all := fmt.Sprintf("%+v", report)
			var codes []string
			for _, f := range report.Findings {
				codes = append(codes, string(f.Code)+map[bool]string{true: "!"}[f.Stuck])
			}
			if got := strings.Join(codes, " "); got != s.codes || report.Stuck != strings.Contains(s.codes, "!") {
				t.Errorf("findings are %q, want %q, in %s", got, s.codes, all)
			}
			if s.values != "" && report.Values != s.values {
				t.Errorf("values are %s, want %s", report.Values, s.values)
			}
			for _, want := range s.says {
				if !strings.Contains(all, want) {
					t.Errorf("%q is not in %s", want, all)
				}
			}
			for _, unwanted := range append(s.never, "hunter2", "sha256") {
				if strings.Contains(all, unwanted) {
					t.Errorf("%q is in %s", unwanted, all)
				}
			}
		})
	}
}

func list(items ...string) []string { return items }
