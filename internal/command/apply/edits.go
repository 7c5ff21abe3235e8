package apply

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/values-watcher/values-watcher/internal/command/manifest"
	"github.com/values-watcher/values-watcher/internal/command/preview"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
)

// An edit of a variable reaches every manifest that uses it. The cluster has those only with
// their variables filled in, so one that is not in the input is found by the old value.

// variableEdit is what the input changes of one Kustomization's variables.
type variableEdit struct {
	kustomization *gitops.Object
	// old has the earlier value of each variable that changes, in lower case. It is "" for one that is new or not known.
	old map[string]string
	// fault says why the Kustomization can no longer load them, or is "".
	fault string
	// unfollowed means that the Kustomization applies something that is not in the input, and has no old value.
	unfollowed bool
}

// variableEdits finds the Kustomizations whose variables the input changes.
func (p *Plan) variableEdits() (edits []*variableEdit) {
	namespaces := map[string]bool{}
	for ref, o := range p.objects {
		if o.Source != nil || o.Kustomization != nil {
			namespaces[ref.Key.Namespace] = true
		}
	}
	for _, namespace := range slices.Sorted(maps.Keys(namespaces)) {
		all, err := p.before.Kustomizations(namespace)
		if err != nil && p.hasUnreadEdit(namespace) {
			p.note("whether a Kustomization in %s takes variables from the input: %s", namespace, preview.WhyUnread(err))
		}
		for _, k := range all {
			if edit := p.editOf(k); edit != nil {
				edits = append(edits, edit)
			}
		}
	}
	return edits
}

// hasUnreadEdit reports whether the input edits a source that no release of its namespace reads.
func (p *Plan) hasUnreadEdit(namespace string) bool {
	releases, _ := p.before.Releases(namespace) // without them, no source is known to be read
	for _, o := range p.inOrder(release.Kind, namespace) {
		releases = append(slices.Clip(releases), o.Release.Object)
	}
	return slices.ContainsFunc(slices.Concat(p.inOrder(source.ConfigMap, namespace), p.inOrder(source.Secret, namespace)), func(o *applied) bool {
		return !p.matchesLive(o.Object) && !slices.ContainsFunc(releases, func(obj *release.Object) bool { return obj.Release().MayUse(o.Kind, o.Key.Name) })
	})
}

func (p *Plan) editOf(k *gitops.Object) *variableEdit {
	inInput := func(ref manifest.Ref) bool { return p.applies(ref) != nil && !p.applies(ref).unchanged }
	affected := inInput(manifest.Ref{Kind: manifest.KindKustomization, Key: k.Key()})
	for _, from := range k.SubstituteFrom() {
		id := source.ID{Kind: from.Kind, Namespace: k.Metadata.Namespace, Name: from.Name}
		p.varSources[id], affected = true, affected || inInput(manifest.RefOf(id))
	}
	if !affected || p.isWhole(k.Key()) {
		return nil
	}
	before, after := p.load(k, false, p.presentSource), p.variablesOf(k.Key())
	edit := &variableEdit{kustomization: k, old: map[string]string{}}
	for _, name := range slices.Concat(slices.Collect(maps.Keys(before.byName)), slices.Collect(maps.Keys(after.byName))) {
		was, had := before.byName[name]
		is, has := after.byName[name]
		// A new key with no value changes nothing, and may be the rest of a password that has a comma.
		if was.value == is.value && (has || !had) || !variableName.MatchString(name) {
			continue
		}
		if edit.old[name] = ""; was.unknown == "" {
			edit.old[name] = strings.ToLower(was.value)
		}
	}
	if before.fault == "" {
		edit.fault = after.fault
	}
	if len(edit.old) == 0 && edit.fault == "" {
		return nil
	}
	return edit
}

// foreseeVariables covers the parts of a release that a Kustomization applies and that are not in the input.
func (p *Plan) foreseeVariables(c *Change, edit *variableEdit) (touched bool) {
	parts := p.unseenParts(c.After, edit.kustomization.Key())
	if len(parts) > 0 && edit.fault != "" {
		c.Refused = cmp.Or(c.Refused, fmt.Sprintf("%s would fail: %s", Name(edit.kustomization.Key()), edit.fault))
		return true
	}
	var names, places []string
	for _, ref := range sortedRefs(parts) {
		count := len(names)
		for name, old := range edit.old {
			if content := parts[ref]; content == "" || strings.Contains(strings.ToLower(content), old) {
				names = append(names, name)
			}
		}
		if len(names) > count {
			places = append(places, ref.String())
		}
	}
	if len(places) == 0 {
		edit.unfollowed = edit.unfollowed || len(parts) > 0
		return false
	}
	slices.Sort(names)
	c.NotChecked = append(c.NotChecked, fmt.Sprintf("what the edited variable %s does to %s: the manifest is not in the input", list(slices.Compact(names)), list(places)))
	c.SpecUnknown = true
	return true
}

// unseenParts returns the text of each part of a release that a Kustomization applies and the input lacks. It is "" if it is unread.
func (p *Plan) unseenParts(obj *release.Object, by release.Key) map[manifest.Ref]string {
	parts := map[manifest.Ref]string{}
	unseen := func(ref manifest.Ref, labels map[string]string) bool {
		if p.base != nil {
			old := p.base.objects[ref]
			return p.objects[ref] == nil && old != nil && old.owner.key == by
		}
		return p.objects[ref] == nil && isAppliedBy(labels, by)
	}
	if ref := (manifest.Ref{Kind: release.Kind, Key: obj.Key()}); unseen(ref, obj.Metadata.Labels) {
		spec, _ := json.Marshal(obj.Spec)
		if parts[ref] = ""; obj.Excess() == (release.Excess{}) {
			parts[ref] = plainText(spec)
		}
	}
	for _, use := range obj.Release().Uses() {
		if src, _ := p.before.Source(use.ID); src != nil && unseen(manifest.RefOf(use.ID), src.Labels) {
			parts[manifest.RefOf(use.ID)] += src.Data[use.Key] + "\n"
		}
	}
	if ref := chartSource(obj); ref.Kind == manifest.KindOCIRepository {
		if live, _ := p.live(sourceVersion, ref); live != nil && unseen(ref, live.Metadata.Labels) {
			parts[ref] = fmt.Sprint(live.Spec)
		}
	}
	return parts
}

// plainText returns JSON with its strings as they were typed.
func plainText(encoded []byte) string {
	var decoded any
	decoder := json.NewDecoder(strings.NewReader(string(encoded)))
	decoder.UseNumber()
	_ = decoder.Decode(&decoded) // it has just been encoded
	return fmt.Sprint(decoded)
}

func (p *Plan) noteUnfollowed(edits []*variableEdit) {
	for _, edit := range edits {
		if edit.unfollowed {
			p.note("the other releases of %s: they do not hold the old value of %s, but their manifests are not in the input",
				Name(edit.kustomization.Key()), list(slices.Sorted(maps.Keys(edit.old))))
		}
	}
}
