package release

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/values-watcher/values-watcher/internal/flux/source"
)

// Our label and annotations.
const (
	domain = "valueswatcher.dev"
	prefix = domain + "/"

	WatchLabel          = prefix + "watch"
	TriggerAnnotation   = prefix + "trigger"
	DebounceAnnotation  = prefix + "debounce"
	RetriesAnnotation   = prefix + "retries"
	AlsoWatchAnnotation = prefix + "also-watch"
	StateAnnotation     = prefix + "state"
)

// maxDuration bounds the durations that a release sets, so that multiples of them cannot overflow.
const maxDuration = 30 * 24 * time.Hour

// maxAlsoWatch keeps the HMACs well within the 256 KiB that an object's
// annotations may take. Past that, every patch of the release would be refused.
const maxAlsoWatch = 256

var annotationKeys = []string{TriggerAnnotation, DebounceAnnotation, RetriesAnnotation, AlsoWatchAnnotation, StateAnnotation, HeldAnnotation}

var rolloutKeys = []string{RolloutAnnotation, WaveAnnotation, SoakAnnotation}

const durationForms = "a duration such as 500ms, 10s or 1m30s (at most 720h), or 0"

// Policy is what a release's label and annotations ask of us. Nil is "not set".
type Policy struct {
	Watch     *bool
	Trigger   Trigger
	Debounce  *time.Duration
	Retries   *int
	AlsoWatch []source.Use
	Rollout   *Rollout
	// Problems are the settings that could not be read, sorted by key.
	Problems []BadSetting
}

// BadSetting is a label or annotation that we cannot read.
type BadSetting struct {
	Key string
	// Message never repeats the value, which may be anything.
	Message string
}

// Watched reports whether the release is opted in, given the default.
func (p *Policy) Watched(byDefault bool) bool { return valueOr(p.Watch, byDefault) }

// DebounceOr returns the release's debounce, given the default.
func (p *Policy) DebounceOr(d time.Duration) time.Duration { return valueOr(p.Debounce, d) }

// RetriesOr returns the release's number of retries, given the default.
func (p *Policy) RetriesOr(n int) int { return valueOr(p.Retries, n) }

// Unreadable reports whether the setting under key could not be read.
func (p *Policy) Unreadable(key string) bool {
	return slices.ContainsFunc(p.Problems, func(b BadSetting) bool { return b.Key == key })
}

func valueOr[T any](set *T, fallback T) T {
	if set != nil {
		return *set
	}
	return fallback
}

// ParsePolicy reads a release's settings. What it cannot read keeps its default.
func ParsePolicy(namespace string, labels, annotations map[string]string) Policy {
	var p Policy
	var strays []stray
	for key, value := range labels {
		if slices.Contains(rolloutKeys, key) {
			continue
		}
		if key != WatchLabel {
			strays = append(strays, stray{"label", key})
		} else if accepted := p.setWatch(value); accepted != "" {
			p.noteUnreadable("label", key, accepted)
		}
	}
	for key, value := range annotations {
		if slices.Contains(rolloutKeys, key) {
			continue
		}
		if !slices.Contains(annotationKeys, key) {
			strays = append(strays, stray{"annotation", key})
		} else if accepted := p.setAnnotation(namespace, key, value); accepted != "" {
			p.noteUnreadable("annotation", key, accepted)
		}
	}
	p.setRollout(labels, annotations)
	p.noteStrays(strays)
	slices.SortFunc(p.Problems, func(a, b BadSetting) int { return strings.Compare(a.Key+a.Message, b.Key+b.Message) })
	return p
}

// setWatch returns the accepted forms if value is not one of them.
func (p *Policy) setWatch(value string) (accepted string) {
	switch fold(value) {
	case "enabled", "true":
		p.Watch = new(true)
	case "disabled", "false":
		p.Watch = new(false)
	default:
		return "enabled or disabled (or true or false)"
	}
	return ""
}

// setAnnotation returns the accepted forms if value is not one of them.
func (p *Policy) setAnnotation(namespace, key, value string) (accepted string) {
	switch key {
	case TriggerAnnotation:
		if p.Trigger.Set(value) != nil {
			return triggerNames
		}
	case DebounceAnnotation:
		d, ok := parseDuration(value)
		if !ok {
			return durationForms
		}
		p.Debounce = &d
	case RetriesAnnotation:
		n, err := strconv.Atoi(strings.TrimSpace(value))
		if err != nil || n < 0 {
			return "a whole number, 0 or more"
		}
		p.Retries = &n
	case AlsoWatchAnnotation:
		p.AlsoWatch, accepted = parseAlsoWatch(namespace, value)
	}
	return accepted
}

func (p *Policy) noteUnreadable(what, key, accepted string) {
	message := fmt.Sprintf("cannot read the %s %s, so the default applies: it must be %s", what, key, accepted)
	p.Problems = append(p.Problems, BadSetting{Key: key, Message: message})
}

// numberInPieces matches a space that splits a number, as in "1 5s", which may mean 15s or 1.5s.
var numberInPieces = regexp.MustCompile(`[\d.][\s\pZ]+[\d.]`)

// parseDuration returns 0 for a value that it cannot read.
func parseDuration(value string) (_ time.Duration, ok bool) {
	d, err := time.ParseDuration(fold(value))
	if err != nil || d < 0 || d > maxDuration || numberInPieces.MatchString(value) {
		return 0, false
	}
	return d, true
}

// fold drops the spaces and the letter case, which mean nothing in a setting.
func fold(value string) string { return strings.ToLower(strings.Join(strings.Fields(value), "")) }

// parseAlsoWatch returns the uses, or the accepted forms if value is not one of them.
func parseAlsoWatch(namespace, value string) (uses []source.Use, accepted string) {
	position := 0
	for entry := range strings.FieldsFuncSeq(value, func(r rune) bool { return r == ',' || r == '\n' }) {
		if strings.TrimSpace(entry) == "" {
			continue
		}
		position++
		kind, rest, _ := strings.Cut(entry, "/")
		name, key, hasKey := strings.Cut(rest, ":")
		kind = source.ParseKind(fold(kind))
		name, key = strings.TrimSpace(name), strings.TrimSpace(key)
		if kind == "" || len(validation.IsDNS1123Subdomain(name)) > 0 || hasKey && len(validation.IsConfigMapKey(key)) > 0 {
			return nil, fmt.Sprintf("Secret/NAME or ConfigMap/NAME, each with an optional :KEY, "+
				"separated by commas or new lines (entry %d is not)", position)
		}
		use := source.Use{ID: source.ID{Kind: kind, Namespace: namespace, Name: strings.Clone(name)}, Key: strings.Clone(key), Role: source.Lookup}
		if !slices.Contains(uses, use) {
			uses = append(uses, use)
		}
		if len(uses) > maxAlsoWatch {
			return nil, fmt.Sprintf("a list of at most %d entries; one without a key covers all the keys of its source", maxAlsoWatch)
		}
	}
	return uses, ""
}

// LookupEntry spells a use as the also-watch annotation does.
func LookupEntry(use source.Use) string {
	if use.Key == source.AllKeys {
		return use.Kind + "/" + use.Name
	}
	return use.Kind + "/" + use.Name + ":" + use.Key
}
