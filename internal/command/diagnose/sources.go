package diagnose

import (
	"fmt"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/apis/meta"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/values-watcher/values-watcher/internal/command/assess"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

func valuesState(s *subject) ValuesState {
	switch {
	case s.Values.Fault == values.Missing || !s.ValuesRead && len(missingValues(s)) > 0:
		return ValuesMissing
	case s.found(ValuesInvalid) || s.Values.Fault == values.Invalid:
		return ValuesBroken
	case s.NeverReachedHelm():
		return ValuesPending
	case s.Comparison == values.Equal:
		return ValuesCurrent
	case s.Comparison == values.Different || s.Values.Desired != nil && s.NeverAttempted():
		return ValuesPending
	}
	return ValuesUnknown
}

// unreadNotes says which sources could not be read, and why the values could not be compared with Flux's.
func unreadNotes(s *subject) (notes []string) {
	for _, r := range s.View {
		if r.Last.Presence == source.Unread && !slices.Contains(notes, assess.UnreadNote(r)) {
			notes = append(notes, assess.UnreadNote(r))
		}
	}
	const comparison = "whether the values are current: "
	switch {
	case !s.ValuesRead:
		return append(notes, comparison+"a source could not be read")
	case s.Values.Fault == values.TooLarge:
		return append(notes, comparison+s.Values.Message)
	case s.Values.Desired == nil || s.Comparison != values.Incomparable || s.NeverAttempted():
		return notes
	case s.Rel.Status.AttemptedDigest == "":
		return append(notes, comparison+"Flux has recorded no digest of them")
	}
	return append(notes, comparison+"Flux's digest is in an algorithm that we do not know")
}

// judgeSources asks whether Flux can compose the values, and reach the cluster that they are for.
func judgeSources(s *subject) LinkResult {
	for _, note := range unreadNotes(s) {
		s.skip(note)
	}
	checkSources(s)
	unread := slices.IndexFunc(s.View, func(r source.Reading) bool { return r.Err != nil && !apierrors.IsForbidden(r.Err) })
	switch {
	case s.found(SourceMissing, ValuesInvalid):
		return failed(s.account(SourceMissing, ValuesInvalid))
	case s.Values.Fault == values.Invalid: // as ciphertext that Flux has been given already
		return failed(s.Values.Message)
	case unread >= 0:
		return LinkResult{State: Unseen, Message: "a source could not be read just now", err: s.View[unread].Err}
	}
	return right("the values merge")
}

// Unusable says why Flux cannot use a release's values, or returns nil.
func Unusable(a *assess.Assessment, cluster Cluster, options Options) error {
	s := newSubject(a, cluster, options)
	j := judgeSources(s)
	state := valuesState(s)
	if state == ValuesMissing || state == ValuesBroken {
		return fmt.Errorf("values that are %s: %s", state, j.Message)
	}
	return nil
}

func checkSources(s *subject) {
	for _, i := range missingValues(s) {
		addMissing(s, s.View[i], values.MissingMessage(s.Rel.ValuesFrom[i], s.View[i]),
			"Flux cannot compose the values without it.", "Create it, correct spec.valuesFrom, or mark the entry optional.")
	}
	kubeConfig := s.View.With(source.KubeConfig)
	if len(kubeConfig) > 0 && !slices.ContainsFunc(kubeConfig, func(r source.Reading) bool { return !absent(r) }) {
		addMissing(s, kubeConfig[0], values.MissingMessage(meta.ValuesReference{}, kubeConfig[0]),
			"Flux cannot reach the target cluster without it.", "Create it, or correct spec.kubeConfig.")
	}
	result := s.Values
	if !s.ValuesRead || result.Fault == values.Missing {
		result = mergeWhatIsThere(s)
	}
	if result.EncryptedKeys != "" {
		addEncrypted(s, result)
	} else if result.Fault == values.Invalid {
		f := Finding{
			Code: ValuesInvalid, Stuck: true, Summary: result.Message,
			Detail:   "Flux cannot compose the values until that is corrected. " + nextTry(s),
			Commands: []string{s.reconcile()},
		}
		if result.LiteralAdvice != "" && lacksLiteral(s) {
			f.Summary, f.Detail = strings.TrimSuffix(result.Message, result.LiteralAdvice), noLiteral+" "+f.Detail
		}
		s.add(f)
	}
	checkValuesError(s)
}

// nextTry says when Flux reads a source that has been mended. It backs off only from a fault that it has met.
func nextTry(s *subject) string {
	if s.Rel.Status.Ready.FalseBecause(release.ReasonValuesError) && !s.Rel.Status.Stalled.True() {
		return "Flux then tries again within 15 minutes, or at once if asked."
	}
	return "Flux then reads it at its next reconcile, or at once if asked."
}

func absent(r source.Reading) bool {
	return r.Last.Presence == source.ObjectMissing || r.Last.Presence == source.KeyMissing
}

// missingValues returns the positions of the required valuesFrom entries that are absent.
func missingValues(s *subject) (positions []int) {
	for i, ref := range s.Rel.ValuesFrom {
		if !ref.Optional && absent(s.View[i]) {
			positions = append(positions, i)
		}
	}
	return positions
}

func addMissing(s *subject, r source.Reading, summary, effect, advice string) {
	f := Finding{Code: SourceMissing, Stuck: true, Summary: summary, Detail: effect + " " + advice + " " + nextTry(s)}
	m, _ := s.cluster.Metadata(r.ID) // it has just been read
	maker := findMaker(s, r.ID, m)
	s.skipUnless(maker.err, maker.question())
	if maker.Key.Name != "" { // it would overwrite, or refuse to take over, what was made by hand
		f.Summary += "; " + maker.Describe() + " is to make it"
		f.Stuck, f.Detail = !isAboutToMake(s, maker), effect+" If this lasts, see why that has not written it. "+nextTry(s)
		f.Commands = []string{show(s, maker), s.reconcile()}
		s.add(f)
		return
	}
	if found, why := whereElse(s, r, false); found != "" {
		f.Summary, f.Detail = summary+"; "+found, why+" "+f.Detail
	}
	if r.Kind == source.ConfigMap || r.Kind == source.Secret {
		kind := strings.ToLower(r.Kind)
		look := s.Command("kubectl", "get", kind+"s", "-n", r.Namespace)
		if r.Last.Presence == source.KeyMissing { // describe shows a Secret's keys without their content
			look = s.CommandOn("kubectl describe "+kind, release.Key{Namespace: r.Namespace, Name: r.Name})
		}
		f.Commands = []string{look, s.reconcile()}
	}
	s.add(f)
}

// mergeWhatIsThere finds broken YAML in the keys at hand when others are not. It
// leaves out targetPath entries, whose fate depends on what comes before them.
func mergeWhatIsThere(s *subject) values.Result {
	part, view := *s.Rel, source.View{}
	part.ValuesFrom = nil
	for i, ref := range s.Rel.ValuesFrom {
		if ref.TargetPath == "" && s.View[i].Last.Presence == source.Found {
			part.ValuesFrom, view = append(part.ValuesFrom, ref), append(view, s.View[i])
		}
	}
	return values.Compute(&part, view, values.Limit)
}

// checkValuesError takes Flux's word for a fault that we could not see for ourselves.
func checkValuesError(s *subject) {
	if !s.Rel.Status.Ready.FalseBecause(release.ReasonValuesError) || s.found(SourceMissing, ValuesInvalid) {
		return
	}
	blamed, missing := s.Blamed()
	f := Finding{Code: ValuesInvalid, Stuck: true, Summary: "Flux cannot compose the values"}
	switch {
	case s.Values.Desired == nil:
		f.Detail = "That is what Flux last reported; it could not be confirmed from here."
	case blamed != nil && !missing && !writtenSince(s, source.Values, s.Rel.Status.Ready.Since):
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
	s.quote(&f, s.Ready())
	s.add(f)
}
