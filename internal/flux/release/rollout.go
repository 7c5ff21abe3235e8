package release

import (
	"errors"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// LastWave is the wave of a release whose own cannot be read, so that it jumps nobody.
	LastWave = math.MaxInt32
	// EndlessSoak is the soak of a release whose own cannot be read.
	EndlessSoak = 100 * 365 * 24 * time.Hour
)

var groupName = regexp.MustCompile(`^[a-z0-9]([a-z0-9._-]{0,61}[a-z0-9])?$`)

// Rollout is a release's place in a staged rollout.
type Rollout struct {
	// Group is "" if the name cannot be read. The release then has no known turn, and gets no change.
	Group string
	Wave  int32
	Soak  time.Duration
}

// GroupID names a staged rollout. The namespace is "" for one that Namespaces share.
type GroupID struct{ Namespace, Name string }

func (id GroupID) String() string {
	if id.Namespace == "" {
		return id.Name
	}
	return id.Namespace + "/" + id.Name
}

// Group returns the release's group, if it has one whose name can be read. A group belongs to
// its namespace, unless the Namespace shares it and noCrossNamespace is false.
func (r *Release) Group(noCrossNamespace bool) (id GroupID, member bool) {
	if r.Policy.Rollout == nil || r.Policy.Rollout.Group == "" {
		return GroupID{}, false
	}
	id = GroupID{Namespace: r.Key.Namespace, Name: r.Policy.Rollout.Group}
	ns := r.Policy.Namespace
	if ns != nil && !noCrossNamespace && slices.Contains(ns.SharedRollouts, id.Name) {
		id.Namespace = ""
	}
	return id, true
}

// Soak returns how long the release must stay healthy with a change before others follow.
func (r *Release) Soak() time.Duration { return valueOr(r.Policy.Rollout, Rollout{}).Soak }

func parseGroupName(value string) (string, error) {
	if name := strings.ToLower(strings.TrimSpace(value)); groupName.MatchString(name) {
		return strings.Clone(name), nil // the annotation may be padded to any length
	}
	return "", errors.New("it must be a name of at most 63 letters, digits, dots, hyphens and underscores")
}

func readGroup(d *draft, value string) (err error) {
	d.member = true
	d.rollout.Group, err = parseGroupName(value)
	return err
}

func readWave(d *draft, value string) error {
	wave, err := strconv.ParseInt(strings.TrimSpace(value), 10, 32)
	if err != nil {
		return errors.New("it must be a whole number, such as 0 for a canary")
	}
	d.rollout.Wave = int32(wave)
	return nil
}

func readSoak(d *draft, value string) (err error) {
	d.rollout.Soak, err = ParseDuration(value)
	return err
}
