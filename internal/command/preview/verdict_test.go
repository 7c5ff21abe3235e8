package preview

import (
	"testing"

	"github.com/values-watcher/values-watcher/internal/flux/values"
)

func TestCheckFailsOnAFaultAndStrictAlsoOnWhatTheChangeMayAffect(t *testing.T) {
	const (
		broken    = "invalid or missing values: apps/web"
		loses     = "a PersistentVolumeClaim would be removed: apps/web"
		unchecked = "not checked: apps/web"
	)
	compared := func(before, after given, outlook Outlook, rendering Rendering) Diff {
		r := new(Differ).Compare(before.side(t), after.side(t), outlook, func(_, _ *values.Tree) Rendering { return rendering })
		return Diff{Releases: []ReleaseReport{r}}
	}
	one, two := given{configMap: "a: 1"}, given{configMap: "a: 2"}
	rendered := func(rendering Rendering) Diff { return compared(one, two, Outlook{}, rendering) }
	claim := func(isHook bool) Diff {
		return rendered(Rendering{Objects: []ObjectReport{{Kind: "PersistentVolumeClaim", Type: Removed, Hook: isHook}}})
	}
	for name, row := range map[string]struct {
		diff          Diff
		check, strict string
	}{
		"an upgrade":                {rendered(Rendering{}), "", ""},
		"a refused object":          {Diff{Failures: []string{"no field"}}, "Flux would refuse the change", "Flux would refuse the change"},
		"a missing source":          {compared(one, given{configMap: absent}, Outlook{}, Rendering{}), broken, broken},
		"a chart that fails":        {rendered(Rendering{Invalid: "it fails"}), broken, broken},
		"a lost claim":              {claim(false), loses, loses},
		"a claim that is a hook":    {claim(true), "", ""},
		"an ignored key":            {rendered(Rendering{Ignored: []IgnoredKey{{Path: "a"}}}), "", "ignored keys: apps/web"},
		"an unknown kind":           {Diff{NotChecked: []string{"a ResourceSet"}}, "", "not checked: a part of the input"},
		"a chart that is not had":   {rendered(Rendering{NotChecked: []string{"the chart"}}), "", unchecked},
		"an assumed version":        {rendered(Rendering{Assumed: []string{"Kubernetes\n1.37"}}), "", ""},
		"a note that held before":   {compared(one, two, Outlook{NotChecked: []string{"a\nb"}, Harmless: []string{"a\nb"}}, Rendering{}), "", ""},
		"an unread Secret stays":    {compared(given{configMap: "a: 1", secret: unread}, given{configMap: "a: 2", secret: unread}, Outlook{}, Rendering{}), "", ""},
		"an unread Secret is added": {compared(one, given{configMap: "a: 1", secret: unread}, Outlook{}, Rendering{}), "", unchecked},
		"an effect in doubt":        {compared(one, two, Outlook{Doubt: "it may move"}, Rendering{}), "", unchecked},
	} {
		if check, strict := row.diff.Objections(false), row.diff.Objections(true); check != row.check || strict != row.strict {
			t.Errorf("%s: --check says %q and --strict %q, want %q and %q", name, check, strict, row.check, row.strict)
		}
	}
}
