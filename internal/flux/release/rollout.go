package release

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// The annotations of a staged rollout.
const (
	RolloutAnnotation = prefix + "rollout"
	WaveAnnotation    = prefix + "wave"
	SoakAnnotation    = prefix + "soak"
	// HeldAnnotation is ours. While it stands, a release that has the gate does not get past its dependsOn.
	HeldAnnotation = prefix + "held"
)

// GateExpr is the readyExpr with which a release obeys that annotation.
const GateExpr = `!has(self.metadata.annotations) || !('` + HeldAnnotation + `' in self.metadata.annotations)`

// LastWave is the wave of a release whose own cannot be read, so that it jumps nobody.
const LastWave = math.MaxInt32

var groupName = regexp.MustCompile(`^[a-z0-9]([a-z0-9._-]{0,61}[a-z0-9])?$`)

// Rollout is a release's place in a staged rollout.
type Rollout struct {
	// Group is "" if the name cannot be read. The release then has no known turn, and gets no change.
	Group string
	Wave  int32
	Soak  time.Duration
}

// setRollout reads the three settings. They are annotations, but count as labels
// too: ignoring one in the wrong place would let the release jump its group.
func (p *Policy) setRollout(labels, annotations map[string]string) {
	r := Rollout{Wave: 1}
	read := func(key, accepted, otherwise string, parse func(value string) bool) (set bool) {
		value, set := annotations[key]
		if !set {
			value, set = labels[key]
		}
		if set && !parse(strings.ToLower(strings.TrimSpace(value))) {
			p.Problems = append(p.Problems, BadSetting{Key: key, Message: "cannot read " + key + ", so " + otherwise + ": it must be " + accepted})
		}
		return set
	}
	member := read(RolloutAnnotation, "a name of at most 63 letters, digits, dots, hyphens and underscores", "the release's changes are held",
		func(value string) bool {
			if groupName.MatchString(value) {
				r.Group = strings.Clone(value) // the annotation may be padded to any length
			}
			return r.Group != ""
		})
	read(WaveAnnotation, "a whole number, such as 0 for a canary", "the release goes last", func(value string) bool {
		wave, err := strconv.ParseInt(value, 10, 32)
		if r.Wave = int32(wave); err != nil {
			r.Wave = LastWave
		}
		return err == nil
	})
	read(SoakAnnotation, durationForms, "the default applies", func(value string) (ok bool) {
		r.Soak, ok = parseDuration(value)
		return ok
	})
	if member {
		p.Rollout = new(r)
	}
}

// isGate reports whether an entry of dependsOn obeys the held annotation, and whether that is all it does.
func isGate(readyExpr string, namesItself bool) (gate, nothingElse bool) {
	gate = strings.Contains(readyExpr, HeldAnnotation)
	return gate, gate && (namesItself || !strings.Contains(readyExpr, "dep."))
}
