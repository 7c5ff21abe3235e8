package diagnose

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/apis/meta"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/text"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// maxShown is the length of the longest valid name or key.
const maxShown = 253

var (
	roleNames = map[source.Role]string{source.Values: "values", source.KubeConfig: "kubeconfig", source.Lookup: "also-watch"}

	presenceNames = map[source.Presence]string{
		source.Unread: "unread", source.Found: "found", source.KeyMissing: "key-missing", source.ObjectMissing: "missing",
	}
)

func (s *subject) sources() []Source {
	show := func(name string) string { return text.Line(text.Shorten(name, maxShown)) }
	sources := make([]Source, len(s.view))
	for i, r := range s.view {
		sources[i] = Source{
			Kind: show(r.Kind), Name: show(r.Name), Key: show(r.Key), UsedFor: roleNames[r.Role],
			Optional: s.optional(i), State: presenceNames[r.Last.Presence], Writer: show(r.Last.Writer),
		}
		if !r.Last.WrittenAt.IsZero() {
			sources[i].WrittenAt = new(r.Last.WrittenAt.UTC())
		}
	}
	return sources
}

// optional reports whether Flux can do without the view's i-th key.
func (s *subject) optional(i int) bool {
	switch s.view[i].Role {
	case source.Values:
		return s.rel.ValuesFrom[i].Optional
	case source.KubeConfig: // of the default keys, one is enough
		return slices.ContainsFunc(s.view.With(source.KubeConfig), func(other source.Reading) bool {
			return s.view[i].Last.Presence == source.KeyMissing && other.Last.Presence == source.Found
		})
	default:
		return true
	}
}

func (s *subject) valuesState() ValuesState {
	switch {
	case s.values.Fault == values.Missing || !s.valuesRead && len(s.missingValues()) > 0:
		return ValuesMissing
	case s.found(ValuesInvalid) || s.values.Fault == values.Invalid:
		return ValuesBroken
	case s.neverReachedHelm():
		return ValuesPending
	case s.comparison == values.Equal:
		return ValuesCurrent
	case s.comparison == values.Different || s.values.Desired != nil && s.neverAttempted():
		return ValuesPending
	}
	return ValuesUnknown
}

// neverAttempted tells a release that has not got as far as Helm from one whose controller records no digest.
func (s *subject) neverAttempted() bool {
	status := &s.rel.Status
	return s.rel.Version != release.V2beta1 && status.AttemptedDigest == "" && status.AttemptedChart == "" && !status.Ready.True()
}

func (s *subject) noteUnread() {
	for _, note := range s.unreadNotes() {
		s.skip(note)
	}
}

// unreadNotes says which sources could not be read, and why the values could not be compared with Flux's.
func (s *subject) unreadNotes() (notes []string) {
	for _, r := range s.view {
		if r.Last.Presence == source.Unread && !slices.Contains(notes, UnreadNote(r)) {
			notes = append(notes, UnreadNote(r))
		}
	}
	const comparison = "whether the values are current: "
	switch {
	case !s.valuesRead:
		return append(notes, comparison+"a source could not be read")
	case s.values.Fault == values.TooLarge:
		return append(notes, comparison+s.values.Message)
	case s.values.Desired == nil || s.comparison != values.Incomparable || s.neverAttempted():
		return notes
	case s.rel.Status.AttemptedDigest == "":
		return append(notes, comparison+"Flux has recorded no digest of them")
	}
	return append(notes, comparison+"Flux's digest is in an algorithm that we do not know")
}

// UnreadNote says why a source could not be checked.
func UnreadNote(r source.Reading) string {
	return text.Line(fmt.Sprintf("%s in %s: %s", r.ID, text.Name(r.Namespace), WhyUnread(r.Err)))
}

// WhyUnread puts the error of a read into words.
func WhyUnread(err error) string {
	if reason, known := errors.AsType[outOfReach](err); known {
		return string(reason)
	} else if apierrors.IsForbidden(err) {
		return "you may not read it (forbidden)"
	}
	return "the read failed: " + text.Shorten(fmt.Sprint(err), maxMessage)
}

func (s *subject) checkSources() {
	for _, i := range s.missingValues() {
		s.addMissing(s.view[i], values.MissingMessage(s.rel.ValuesFrom[i], s.view[i]),
			"Flux cannot compose the values without it. Create it, correct spec.valuesFrom, or mark the entry optional.")
	}
	kubeConfig := s.view.With(source.KubeConfig)
	if len(kubeConfig) > 0 && !slices.ContainsFunc(kubeConfig, func(r source.Reading) bool { return !absent(r) }) {
		s.addMissing(kubeConfig[0], values.MissingMessage(meta.ValuesReference{}, kubeConfig[0]),
			"Flux cannot reach the target cluster without it. Create it, or correct spec.kubeConfig.")
	}
	result := s.values
	if !s.valuesRead || result.Fault == values.Missing {
		result = s.mergeWhatIsThere()
	}
	if !s.checkEncrypted(result) && result.Fault == values.Invalid {
		f := Finding{
			Code: ValuesInvalid, Stuck: true, Summary: result.Message,
			Detail:   "Flux cannot compose the values until that is corrected. " + s.nextTry(),
			Commands: []string{s.reconcile()},
		}
		if result.LiteralAdvice != "" && s.lacksLiteral() {
			f.Summary, f.Detail = strings.TrimSuffix(result.Message, result.LiteralAdvice), noLiteral+" "+f.Detail
		}
		s.add(f)
	}
	s.checkValuesError()
}

// nextTry says when Flux reads a source that has been mended. It backs off only from a fault that it has met.
func (s *subject) nextTry() string {
	if s.rel.Status.Ready.FalseBecause(release.ReasonValuesError) && !s.rel.Status.Stalled.True() {
		return "Flux then tries again within 15 minutes, or at once if asked."
	}
	return "Flux then reads it at its next reconcile, or at once if asked."
}

func absent(r source.Reading) bool {
	return r.Last.Presence == source.ObjectMissing || r.Last.Presence == source.KeyMissing
}

// missingValues returns the positions of the required valuesFrom entries that are absent.
func (s *subject) missingValues() (positions []int) {
	for i, ref := range s.rel.ValuesFrom {
		if !ref.Optional && absent(s.view[i]) {
			positions = append(positions, i)
		}
	}
	return positions
}

func (s *subject) addMissing(r source.Reading, summary, advice string) {
	f := Finding{Code: SourceMissing, Stuck: true, Summary: summary, Detail: advice + " " + s.nextTry()}
	if found, why := s.whereElse(r, false); found != "" {
		f.Summary, f.Detail = summary+"; "+found, why+" "+f.Detail
	}
	if r.Kind == source.ConfigMap || r.Kind == source.Secret {
		kind := strings.ToLower(r.Kind)
		look := s.command("kubectl", "get", kind+"s", "-n", r.Namespace)
		if r.Last.Presence == source.KeyMissing { // describe shows a Secret's keys without their content
			look = s.commandOn("kubectl describe "+kind, release.Key{Namespace: r.Namespace, Name: r.Name})
		}
		f.Commands = []string{look, s.reconcile()}
	}
	s.add(f)
}

// mergeWhatIsThere finds broken YAML in the keys at hand when others are not. It
// leaves out targetPath entries, whose fate depends on what comes before them.
func (s *subject) mergeWhatIsThere() values.Result {
	part, view := *s.rel, source.View{}
	part.ValuesFrom = nil
	for i, ref := range s.rel.ValuesFrom {
		if ref.TargetPath == "" && s.view[i].Last.Presence == source.Found {
			part.ValuesFrom, view = append(part.ValuesFrom, ref), append(view, s.view[i])
		}
	}
	return values.Compute(&part, view, values.Limit)
}

// checkValuesError takes Flux's word for a fault that we could not see for ourselves.
func (s *subject) checkValuesError() {
	if !s.rel.Status.Ready.FalseBecause(release.ReasonValuesError) || s.found(SourceMissing, ValuesInvalid) {
		return
	}
	blamed, missing := s.blamed()
	f := Finding{Code: ValuesInvalid, Stuck: true, Summary: "Flux cannot compose the values"}
	switch {
	case s.values.Desired == nil:
		f.Detail = "That is what Flux last reported; it could not be confirmed from here."
	case blamed != nil && !missing && !s.writtenSince(source.Values, s.rel.Status.Ready.Since):
		f.Detail = "The values merge here, but no source has been written since Flux refused them. " +
			"Versions of helm-controller differ over targetPath, and it may lack the right to read the source."
	default:
		return // mended since: see checkApplied
	}
	if blamed != nil && missing {
		f.Code, f.Summary = SourceMissing, fmt.Sprintf("Flux reports that %s is missing", blamed)
	} else if blamed != nil {
		f.Summary = fmt.Sprintf("Flux reports that it cannot use %s", blamed)
	}
	s.quote(&f, s.ready())
	s.add(f)
}

// blamed returns the entry that Flux's ValuesError is about. The message may
// quote a Secret, so it is only matched against names that we already have.
func (s *subject) blamed() (use *source.Use, missing bool) {
	message := s.ready().Message
	for _, r := range s.view.With(source.Values) {
		about := fmt.Sprintf(" %s%s'%s/%s' with key '%s': ", r.Kind, valuesErrorMark, r.Namespace, r.Name, r.Key)
		if _, cause, ok := strings.Cut(message, about); ok {
			return &r.Use, cause == "key not found" || strings.HasSuffix(cause, fmt.Sprintf("%q not found", r.Name))
		}
	}
	return nil, false
}
