package preview

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestEachRevisionIsComparedWithTheLastThatHelmHasKept(t *testing.T) {
	revision := func(number int, values string) StoredRevision { return stored(t, number, "superseded", values) }
	for name, row := range map[string]struct {
		stored      []StoredRevision
		showSecrets bool
		want        []string
	}{
		"from the install": {[]StoredRevision{revision(1, "a: 1"), revision(2, "a: 2"), revision(3, "a: 2")}, true, []string{"1 since 0: a ->1", "2 since 1: a 1>2", "3 since 2: "}},
		"with gaps":        {[]StoredRevision{revision(4, "a: 1"), revision(7, "b: 1")}, true, []string{"4 since -1: ", "7 since 4: a 1>-, b ->1"}},
		"masked":           {[]StoredRevision{revision(1, "a: 1"), revision(2, "a: 2")}, false, []string{"1 since 0: a ->*", "2 since 1: a *>*"}},
	} {
		var got []string
		for _, r := range HistoryOf(given{configMap: "a: 2"}.side(t), row.stored, nil, row.showSecrets).Revisions {
			got = append(got, fmt.Sprintf("%d since %d: %s", r.Revision, r.ComparedWith, spellChanges(r.Changes)))
		}
		if diff := cmp.Diff(row.want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}
