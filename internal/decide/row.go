package decide

import (
	"strconv"
	"strings"

	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// Rule names a row of the table.
type Rule string

// Row is all that there is to know about a rule. Code asks a rule's row, and seldom its name.
type Row struct {
	Name   Rule
	answer func(*Facts) (Action, Reason)

	Delivers Payload
	Repeats  Limit
	// FromStatus means that the rule acts on Flux's status alone, so the status had better be final.
	FromStatus bool
	// FromDigest means that the rule takes a differing digest for values that Flux has yet to see.
	// Flux may instead have read newer ones than we have.
	FromDigest bool
	// UpToDate means that the release needs nothing, so the sources as they are become its baseline.
	UpToDate bool

	// skip is what a change counts as when the rule dismisses it.
	skip Skip
	// cause goes into the trigger's event, and plan into the output of explain. See expand for their placeholders.
	cause, plan string
}

// Payload is what a trigger brings to a release.
type Payload uint8

// The payloads.
const (
	// Nudge only shortens one of Flux's own waits. No other release need wait for it.
	Nudge Payload = iota
	// Attempt is new values, or another try of the same ones.
	Attempt
	// Lookup is a new rendering for an also-watch source, which no digest can confirm.
	Lookup
)

// Limit is how often a rule may trigger. The zero value is no limit.
type Limit struct {
	// Times is 0 where the release's own settings give the number.
	Times int
	Per   Period
}

// Period says when the count behind a Limit starts again.
type Period uint8

// The periods.
const (
	_ Period = iota
	// PerValues ends when a values key changes, or Flux attempts the values.
	PerValues
	// PerRepair ends when the values break again. Any trigger counts in it, since each makes Flux read them.
	PerRepair
	// PerForce ends with our next force.
	PerForce
	// PerAttempt ends when the generation, chart or values change, or the release becomes Ready.
	PerAttempt
	// PerStall is PerAttempt with a count that is stored on the release.
	PerStall

	periods
)

func (l Limit) usedUp(f *Facts) bool { return l.Times > 0 && f.Sent[l.Per] >= l.Times }

// Cause says in words why the rule triggers. The paths that have changed and their commit may be "".
func (r *Row) Cause(f *Facts, paths, commit string) string {
	changed := "{changed} changed"
	if paths != "" {
		changed += " ({paths})"
	}
	if commit != "" {
		changed += " at {commit}"
	}
	return expand(strings.Replace(r.cause, "{changed} changed", changed, 1), f, "{paths}", paths, "{commit}", commit)
}

// Plan says in a sentence what the watcher does under the rule, or returns "".
func (r *Row) Plan(f *Facts) string { return expand(r.plan, f) }

// expand fills in {changed}, the keys that changed; {values}, all the keys of the values; and {retry}, as in "2 of 3".
func expand(words string, f *Facts, further ...string) string {
	all := text.List(f.Sources.With(source.Values).Names())
	if all == "" {
		all = "spec.values"
	}
	retry := strconv.Itoa(f.Sent[PerStall]+1) + " of " + strconv.Itoa(f.Retries)
	return strings.NewReplacer(append(further, "{changed}", text.List(f.ChangedKeys.Names()), "{values}", all, "{retry}", retry)...).Replace(words)
}
