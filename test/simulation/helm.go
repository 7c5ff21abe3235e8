package simulation

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/test/standin"
)

// This file holds what Helm has really done to each release, whatever its status or the watcher says.

// The value image decides how a release goes, if it begins with one of these.
const (
	imageRefused  = "refused"  // the action fails at once
	imageHangs    = "hangs"    // the action times out
	imageUnusable = "unusable" // the template fails
	imageUntrue   = "untrue"   // the chart's test fails
	imageCrashes  = "crashes"  // the pods crash soon after the release is Ready

	// tickKey is the value that a restless source keeps changing. Nobody can promise its latest.
	tickKey = "tick"
	// lookupKey stands for the content of the also-watch source in a list of changes.
	lookupKey = "also-watch"
	// chartKey does so for the chart's version.
	chartKey = "chart"

	firstCrash = 8 * time.Second
)

// Trouble is a cause of failure outside a release's values.
type Trouble string

// The troubles.
const (
	NoTrouble Trouble = ""
	// Refused fails each Helm action, and RefusedOnce only the next.
	Refused     Trouble = "a webhook refuses its objects"
	RefusedOnce Trouble = "a webhook refuses its objects once"
	// BrokenLookup fails the template, so that Helm stores no revision.
	BrokenLookup Trouble = "its template fails on a lookup"
	// NoRights keeps Flux from reading Helm's storage.
	NoRights Trouble = "its service account has lost its rights"
)

// SetTrouble starts or mends a release's trouble.
func (w *World) SetTrouble(name string, trouble Trouble) {
	w.do(func(w *World) {
		if w.troubles[name] != trouble {
			w.notef("world: the trouble of %s is now %q", name, trouble)
			w.troubles[name] = trouble
		}
	})
}

// content is what a Helm action renders.
type content struct {
	standin.Values
	lookup string
	// chart is its version, in a world with a gate. A bad one counts as an image of its own.
	chart    string
	badChart bool
}

func (w *World) contentOf(r *helmRelease, values standin.Values, major, minor int) content {
	c := content{Values: values, lookup: w.lookupOf(r), badChart: slices.Contains(w.badCharts, minor)}
	if w.Gate {
		c.chart = versionOf(major, minor)
	}
	return c
}

func (c *reconcile) rendered() content {
	return c.contentOf(c.r, c.values, c.majorVersion, c.minorVersion)
}

func (c content) image() string {
	if c.badChart {
		return imageRefused + "-chart-" + c.chart
	}
	image, _ := c.Merged["image"].(string)
	return image
}

func badImage(image string) bool {
	kind, _, _ := strings.Cut(image, "-")
	return slices.Contains([]string{imageRefused, imageHangs, imageUnusable, imageUntrue, imageCrashes}, kind)
}

func (c content) bad() bool {
	return badImage(c.image()) || c.Merged["fail"] == true || c.Merged["breakTemplate"] == true || c.Merged["rollout"] == "never"
}

// change is a key and its new value, which is empty if the key has been removed.
type change struct{ key, value string }

func (c change) String() string { return c.key + "=" + c.value }

func (c content) get(key string) string {
	if value, set := c.Merged[key]; set {
		return fmt.Sprint(value)
	} else if key == lookupKey {
		return c.lookup
	} else if key == chartKey {
		return c.chart
	}
	return ""
}

func (c content) has(change change) bool { return c.get(change.key) == change.value }

// changesFrom lists what is new since an earlier content.
func (c content) changesFrom(earlier content) (changes []change) {
	if c.Digest != earlier.Digest {
		keys := slices.Concat(slices.Collect(maps.Keys(c.Merged)), slices.Collect(maps.Keys(earlier.Merged)))
		slices.Sort(keys)
		for _, key := range slices.Compact(keys) {
			if key != tickKey && !reflect.DeepEqual(c.Merged[key], earlier.Merged[key]) {
				changes = append(changes, change{key, c.get(key)})
			}
		}
	}
	if c.lookup != earlier.lookup {
		changes = append(changes, change{lookupKey, c.lookup})
	}
	if c.chart != earlier.chart {
		changes = append(changes, change{chartKey, c.chart})
	}
	return changes
}

func (c content) sameValues(other content) bool {
	return other.Digest != "" && len(content{Values: c.Values}.changesFrom(content{Values: other.Values})) == 0
}

// storage is Helm's record of one release, and the objects that it has made.
type storage struct {
	revisions map[int]content
	stored    content
	// tried is what the last install or upgrade rendered, and triedInVain whether that failed.
	tried       content
	triedInVain bool
	// live is what the objects were last made from, and liveAt when its pod was created.
	live   content
	liveAt time.Duration
	// drifts means that something undoes each correction of drift at once, and hiccupAt is when a healthy pod restarted.
	drifts   bool
	hiccupAt time.Duration
	// scaledToZero is by hand, and scaledAt is when that last changed.
	scaledToZero bool
	scaledAt     time.Duration
}

// deployed returns the content of the revision that Helm calls deployed, if there is one.
func (r *helmRelease) deployed() content { return r.stored }

// noteHistory keeps that revision, which a status loses after five failures in a row.
func (r *helmRelease) noteHistory(history standin.History) {
	if i := slices.IndexFunc(history, func(h standin.Revision) bool { return h.Status == "deployed" }); len(history) > 0 && history[0].Status == "uninstalled" {
		r.stored = content{}
	} else if i >= 0 {
		r.stored = r.revisions[history[i].Version]
	}
}

// unhealthy reports whether a release has failed, or runs something bad.
func (r *helmRelease) unhealthy() bool {
	s := &r.Status
	return r.live.bad() || r.deployed().bad() || r.stalled() || condition(s, "Released") == "False" || condition(s, "Remediated") != "" || readyReason(s) == "StateError"
}

// rolledBack reports whether a release runs other values, or another chart, than those that it has failed with.
func (r *helmRelease) rolledBack() bool {
	s := &r.Status
	if len(s.History) == 0 || s.History[0].Status != "deployed" {
		return false
	}
	return s.History[0].ConfigDigest != s.LastAttemptedConfigDigest || r.tried.chart != r.deployed().chart
}

// wanted returns what Helm would render now.
func (w *World) wanted(r *helmRelease) (content, error) {
	values, err := w.merge(r.HelmRelease)
	return w.contentOf(r, values, w.git.appliedChart, w.chart), err
}

func (w *World) lookupOf(r *helmRelease) string {
	if cm := w.sources[strings.TrimPrefix(r.Annotations[release.AlsoWatchAnnotation], "ConfigMap/")]; cm != nil {
		return cm.content
	}
	return ""
}

// withEffects gives the stand-in the values by which it knows what an image does. The digest stays.
func withEffects(values standin.Values) standin.Values {
	if image := (content{Values: values}).image(); badImage(image) {
		values.Merged = maps.Clone(values.Merged)
		values.Merged["fail"] = strings.HasPrefix(image, imageRefused)
		values.Merged["breakTemplate"] = strings.HasPrefix(image, imageUnusable)
		values.Merged["failTest"] = values.Merged["failTest"] == true || strings.HasPrefix(image, imageUntrue)
		if strings.HasPrefix(image, imageHangs) {
			values.Merged["rollout"] = "never"
		}
	}
	return values
}

func (c *reconcile) ReadStorage(context.Context) error {
	if c.troubles[c.r.Name] == NoRights {
		rendered := c.rendered()
		c.noteTrial(rendered) // the status shows it as attempted
		c.failed[rendered.image()] = true
		return errors.New("secrets is forbidden")
	}
	return nil
}

func (c *reconcile) Apply(_ context.Context, revision int, values standin.Values) error {
	r, trouble := c.r, c.troubles[c.r.Name]
	if c.slow = true; trouble == BrokenLookup {
		return standin.ErrTemplate
	}
	r.revisions[revision] = c.rendered()
	switch {
	case trouble == RefusedOnce:
		delete(c.troubles, r.Name)
		return errHelm
	case c.Outage || trouble == Refused || values.Merged["fail"] == true || slices.Contains(c.badCharts, c.minorVersion):
		return errHelm
	case neededChart(values) > c.majorVersion:
		return errOldChart
	}
	c.bringUp(r.revisions[revision])
	return nil
}

func (c *reconcile) RollBack(_ context.Context, revision, earlier int) {
	c.r.revisions[revision] = c.r.revisions[earlier]
	c.bringUp(c.r.revisions[earlier])
}

// bringUp replaces the pod only for a new image. No other value is in its template.
func (c *reconcile) bringUp(next content) {
	if r := c.r; r.live.Digest == "" || r.live.image() != next.image() {
		r.liveAt = c.elapsed
	}
	c.r.live = next
}

func (c *reconcile) Uninstall(context.Context) {
	c.slow, c.uninstalled, c.r.live = true, true, content{}
}

func (c *reconcile) Drifted(context.Context, int) bool {
	return c.r.drifts && !c.corrected && !c.model.Attempted
}

func (c *reconcile) CorrectDrift(context.Context, int) { c.corrected = true }
