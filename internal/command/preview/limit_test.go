package preview

import (
	"slices"
	"strings"
	"testing"
)

func TestWhatIsTooMuchToListIsCounted(t *testing.T) {
	small := PathReport{Path: "a"}
	large := PathReport{Path: "a", To: &ValueReport{Value: []any{strings.Repeat("x", maxListedBytes/3)}}}
	for name, row := range map[string]struct {
		// earlier are the changes of another release of the same command.
		earlier, changes []PathReport
		listed           int
		notes            []string
	}{
		"as many as fit":     {nil, slices.Repeat([]PathReport{small}, maxListed), maxListed, nil},
		"two more":           {nil, slices.Repeat([]PathReport{small}, maxListed+2), maxListed, []string{"2 more paths of apps/web: there are too many to list"}},
		"large ones":         {nil, []PathReport{large, large, large}, 2, []string{"1 more paths of apps/web: there are too many to list"}},
		"the room is shared": {[]PathReport{large}, []PathReport{large, large, small}, 1, []string{"2 more paths of apps/web: there are too many to list"}},
	} {
		d, r := new(Differ), ReleaseReport{Namespace: "apps", Name: "web", Changes: row.changes}
		d.limit(&ReleaseReport{Changes: row.earlier})
		d.limit(&r)
		if len(r.Changes) != row.listed || !slices.Equal(r.NotChecked, row.notes) {
			t.Errorf("%s: %d are listed, with the notes %q", name, len(r.Changes), r.NotChecked)
		}
	}
}

func TestFieldsThatAreTooManyToListDoNotFailStrict(t *testing.T) {
	r := ReleaseReport{Namespace: "apps", Name: "web", Objects: []ObjectReport{{Fields: make([]FieldReport, maxListed+5)}}}
	new(Differ).limit(&r)
	if want := []string{"5 more fields of apps/web: there are too many to list"}; len(r.Objects[0].Fields) != maxListed || !slices.Equal(r.NotChecked, want) {
		t.Errorf("%d are listed, with the notes %q", len(r.Objects[0].Fields), r.NotChecked)
	}
	if r.hasUncheckedEdit() {
		t.Error("they count as not checked")
	}
}
