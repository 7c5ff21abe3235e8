package change

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"slices"
	"time"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
)

// KeyOf makes a key of the UIDs of a release's Secrets or, if it has none, of its ConfigMaps.
// So only those who can read its present values have it, and it is fit for nothing about earlier ones.
func KeyOf(view source.View) SealingKey {
	for _, kind := range []string{source.Secret, source.ConfigMap} {
		var salts []byte
		for _, r := range view {
			if r.Kind == kind && r.Role != source.KubeConfig && r.Last.Salt != [16]byte{} {
				salts = append(salts, r.Last.Salt[:]...)
			}
		}
		if salts != nil {
			return sha256.Sum256(salts)
		}
	}
	return SealingKey{} // all its values stand in the release itself
}

// changes is the field of that name in the state annotation, as far as a History has a use for it.
type changes struct {
	Given, Proved Set
	Generation    int64
	Digest        uint64
	Chart         string
	HasFields     bool
	Trials        []struct {
		Leaves                              Set
		Since                               time.Time
		Failed, Interrupted, NoProof, Found bool
	}
	TimeOnly, Undone         bool
	Previous, PreviousInSoak uint64
	Dropped, BarredBy        []struct {
		By     release.Key
		Leaves Set
		Failed bool
		Until  time.Time
	}
	Crash release.Crash
}

// Migrate reads the field changes, which an earlier version has sealed with the KeyOf the release's sources.
func Migrate(sealed string, rel *release.Release, view source.View, now time.Time) (h History, ok bool) {
	var old changes
	plain, ok := KeyOf(view).decrypt("", sealed)
	if !ok {
		return h, false
	}
	if err := json.Unmarshal(plain, &old); err != nil {
		return h, false
	}
	lastChange := time.Unix(rel.Status.Helm.BeganAt, 0)
	h = History{
		Attempt: Attempt{old.Generation, old.Digest, old.Chart}, Partial: !old.HasFields, Trial: old.trial(now), Crash: old.Crash,
		Proved: Earlier{old.Previous, lastChange.Add(Day).UTC()}, Soaking: Earlier{old.PreviousInSoak, lastChange.Add(Day).UTC()},
	}
	if old.Given != nil {
		h.Ran = old.Given.Union(OfTargets(rel, old.Given))
	}
	end := map[bool]End{false: Unfinished, true: Failed}
	for _, bar := range old.Dropped {
		h.Bars = AddBar(h.Bars, Bar{Leaves: bar.Leaves, End: end[bar.Failed], Until: cmp.Or(bar.Until, now.Add(Day).UTC())})
	}
	for _, bar := range old.BarredBy {
		for _, l := range bar.Leaves {
			h.Ties = append(h.Ties, Tie{By: bar.By, Mine: l, Theirs: l, End: end[bar.Failed]})
		}
	}
	return h, true
}

// trial makes one of several. It is as far on as the youngest of them.
func (c *changes) trial(now time.Time) Trial {
	if len(c.Trials) == 0 {
		return Trial{Leaves: c.Proved, Deployed: true, PassedAt: now.UTC(), TimeOnly: c.TimeOnly}
	}
	t := Trial{Began: now.UTC(), Undone: c.Undone}
	for _, old := range c.Trials {
		if old.Found || slices.Equal(old.Leaves, c.Given) {
			t.Found = t.Found.Union(old.Leaves)
		} else {
			t.Leaves, t.NoProof = t.Leaves.Union(old.Leaves), t.NoProof || old.NoProof
		}
		t.Since, t.Deployed, t.Failed = old.Since, old.Interrupted || !old.Since.IsZero(), t.Failed || old.Failed
	}
	return t
}
