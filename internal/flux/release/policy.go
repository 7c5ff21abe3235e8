package release

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/values-watcher/values-watcher/internal/flux/source"
)

// The label and the annotations that people set.
const (
	domain = "valueswatcher.dev"
	prefix = domain + "/"

	WatchLabel               = prefix + "watch"
	TriggerAnnotation        = prefix + "trigger"
	DebounceAnnotation       = prefix + "debounce"
	RetriesAnnotation        = prefix + "retries"
	AlsoWatchAnnotation      = prefix + "also-watch"
	RolloutAnnotation        = prefix + "rollout"
	WaveAnnotation           = prefix + "wave"
	SoakAnnotation           = prefix + "soak"
	WindowAnnotation         = prefix + "window"
	FreezeAnnotation         = prefix + "freeze"
	SharedRolloutsAnnotation = prefix + "shared-rollouts"
)

// maxAlsoWatch keeps the HMACs well within the 256 KiB that an object's
// annotations may take. Past that, every patch of the release would be refused.
const maxAlsoWatch = 256

// Policy is what an object's label and annotations ask of us. Nil is "not set".
type Policy struct {
	Watch     *bool
	Trigger   Trigger
	Debounce  *time.Duration
	Retries   *int
	AlsoWatch []source.Use
	Rollout   *Rollout
	Calendar  *Calendar
	// Problems are the settings that could not be read, sorted by key.
	Problems []BadSetting
	// Namespace is the settings of the release's Namespace, if that has any.
	Namespace *Namespace
}

// BadSetting is a label or annotation that we cannot read.
type BadSetting struct {
	Key string
	// Message holds no more of the value than a word, made safe to show.
	Message string
	// Withholds means that the release gets no change until the setting is corrected.
	Withholds bool
}

// Watched reports whether the release is opted in: by its own label, else by its Namespace's, else by default.
func (p *Policy) Watched(byDefault bool) bool {
	if p.Namespace != nil {
		byDefault = valueOr(p.Namespace.Watch, byDefault)
	}
	return valueOr(p.Watch, byDefault)
}

// DebounceOr returns the release's debounce, given the default.
func (p *Policy) DebounceOr(d time.Duration) time.Duration { return valueOr(p.Debounce, d) }

// RetriesOr returns the release's number of retries, given the default.
func (p *Policy) RetriesOr(n int) int { return valueOr(p.Retries, n) }

// Unreadable reports whether the setting under key could not be read.
func (p *Policy) Unreadable(key string) bool {
	return slices.ContainsFunc(p.Problems, func(b BadSetting) bool { return b.Key == key })
}

// AllProblems returns the problems of the release's settings, and then those of its Namespace's.
func (p *Policy) AllProblems() []BadSetting {
	if p.Namespace == nil {
		return p.Problems
	}
	overridden := func(b BadSetting) bool { return b.Key == WatchLabel && p.Watch != nil }
	return slices.Concat(p.Problems, slices.DeleteFunc(slices.Clone(p.Namespace.Problems), overridden))
}

func valueOr[T any](set *T, fallback T) T {
	if set != nil {
		return *set
	}
	return fallback
}

// draft is the settings of a release or a Namespace while they are being read.
type draft struct {
	Policy
	namespace string
	rollout   Rollout
	member    bool
	shared    []string
}

// setting is one label or annotation. A typo in it must make nothing less careful.
type setting struct {
	key string
	// read takes a value, or returns what is wrong with it.
	read func(d *draft, value string) error
	// careful sets the most careful of its meanings, which otherwise puts into words.
	careful   func(d *draft)
	otherwise string
	withholds bool
	// orLabel means that the annotation may be given as a label instead.
	orLabel bool
}

const changesAreHeld = "changes are held"

var (
	watchSetting = setting{
		key: WatchLabel, read: readWatch,
		careful: func(d *draft) { d.Watch = new(false) }, otherwise: "it opts nothing in", withholds: true,
	}
	windowSetting = setting{key: WindowAnnotation, read: readWindow, careful: closeCalendar, otherwise: changesAreHeld, withholds: true}
	freezeSetting = setting{key: FreezeAnnotation, read: readFreeze, careful: closeCalendar, otherwise: changesAreHeld, withholds: true, orLabel: true}

	releaseSettings = []setting{
		watchSetting,
		{
			key: TriggerAnnotation, read: func(d *draft, value string) error { return d.Trigger.Set(value) },
			careful: func(d *draft) { d.Trigger = TriggerRequest }, otherwise: "the release is never forced",
		},
		{key: DebounceAnnotation, read: readDebounce, careful: func(*draft) {}, otherwise: "the default applies"},
		{key: RetriesAnnotation, read: readRetries, careful: func(d *draft) { d.Retries = new(0) }, otherwise: "there are no retries"},
		{key: AlsoWatchAnnotation, read: readAlsoWatch, careful: func(d *draft) { d.AlsoWatch = nil }, otherwise: "changes of those sources wait until it is corrected"},
		{key: RolloutAnnotation, read: readGroup, careful: func(d *draft) { d.member = true }, otherwise: changesAreHeld, withholds: true, orLabel: true},
		{key: WaveAnnotation, read: readWave, careful: func(d *draft) { d.rollout.Wave = LastWave }, otherwise: "the release goes last", orLabel: true},
		{key: SoakAnnotation, read: readSoak, careful: func(d *draft) { d.rollout.Soak = EndlessSoak }, otherwise: "its soak does not end", orLabel: true},
		windowSetting,
		freezeSetting,
	}
)

// ParsePolicy reads a release's settings.
func ParsePolicy(namespace string, labels, annotations map[string]string) Policy {
	d := readSettings(releaseSettings, namespace, labels, annotations)
	if d.member {
		d.Rollout = new(d.rollout)
	}
	return d.Policy
}

func readSettings(settings []setting, namespace string, labels, annotations map[string]string) *draft {
	d := &draft{namespace: namespace, rollout: Rollout{Wave: 1}}
	strays := findStrays(settings, labels, annotations)
	for _, s := range settings {
		value, set := s.valueIn(labels, annotations)
		if !set {
			d.takeMisspelt(s, strays)
		} else if err := s.read(d, value); err != nil {
			s.careful(d)
			message := fmt.Sprintf("cannot read the %s %s, so %s: %v", s.place(), s.key, s.otherwise, err)
			d.Problems = append(d.Problems, BadSetting{Key: s.key, Message: message, Withholds: s.withholds})
		}
	}
	d.noteStrays(strays)
	slices.SortFunc(d.Problems, func(a, b BadSetting) int { return strings.Compare(a.Key+a.Message, b.Key+b.Message) })
	return d
}

func (s *setting) place() string {
	if s.key == WatchLabel {
		return label
	}
	return annotation
}

func (s *setting) valueIn(labels, annotations map[string]string) (value string, set bool) {
	if s.place() == annotation {
		value, set = annotations[s.key]
		if set || !s.orLabel {
			return value, set
		}
	}
	value, set = labels[s.key]
	return value, set
}

func readWatch(d *draft, value string) error {
	switch fold(value) {
	case "enabled", "true":
		d.Watch = new(true)
	case "disabled", "false":
		d.Watch = new(false)
	default:
		return errors.New("it must be enabled or disabled (or true or false)")
	}
	return nil
}

func readDebounce(d *draft, value string) error {
	debounce, err := ParseDuration(value)
	if err == nil {
		d.Debounce = &debounce
	}
	return err
}

func readRetries(d *draft, value string) error {
	n, err := strconv.Atoi(strings.TrimSpace(value))
	if err != nil || n < 0 {
		return errors.New("it must be a whole number, 0 or more")
	}
	d.Retries = &n
	return nil
}

// fold drops the spaces and the letter case, which mean nothing in a setting.
func fold(value string) string { return strings.ToLower(strings.Join(strings.Fields(value), "")) }

func readAlsoWatch(d *draft, value string) error {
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
		badKey := hasKey && len(validation.IsConfigMapKey(key)) > 0
		if kind == "" || len(validation.IsDNS1123Subdomain(name)) > 0 || badKey {
			return fmt.Errorf("it must be Secret/NAME or ConfigMap/NAME, each with an optional :KEY, "+
				"separated by commas or new lines (entry %d is not)", position)
		}
		use := source.Use{ID: source.ID{Kind: kind, Namespace: d.namespace, Name: strings.Clone(name)}, Key: strings.Clone(key), Role: source.Lookup}
		if !slices.Contains(d.AlsoWatch, use) {
			d.AlsoWatch = append(d.AlsoWatch, use)
		}
		if len(d.AlsoWatch) > maxAlsoWatch {
			return fmt.Errorf("it must be a list of at most %d entries; one without a key covers all the keys of its source", maxAlsoWatch)
		}
	}
	return nil
}

// LookupEntry spells a use as the also-watch annotation does.
func LookupEntry(use source.Use) string {
	if use.Key == source.AllKeys {
		return use.Kind + "/" + use.Name
	}
	return use.Kind + "/" + use.Name + ":" + use.Key
}
