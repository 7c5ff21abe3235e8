package preview

import "testing"

func TestWhatIsPendingGoesByWhatHelmHas(t *testing.T) {
	deployed := func(values string) []StoredRevision {
		return []StoredRevision{stored(t, 1, "deployed", values), stored(t, 2, "failed", "a: 9")}
	}
	for name, row := range map[string]struct {
		now        given
		stored     []StoredRevision
		notChecked []string
		want
	}{
		"nothing":              {given{configMap: "a: 1", status: attempted("a: 1")}, deployed("a: 1"), nil, want{None, "", ""}},
		"an edit":              {given{configMap: "a: 2", status: attempted("a: 1")}, deployed("a: 1"), nil, want{Upgrade, "", "a *>2"}},
		"an edit that failed":  {given{configMap: "a: 2", status: attempted("a: 2") + stalled}, deployed("a: 1"), nil, want{None, "and failed", "a *>2"}},
		"a helm rollback":      {given{configMap: "a: 2", status: attempted("a: 2")}, deployed("a: 1"), nil, want{Upgrade, "helm rollback", "a *>2"}},
		"an unread storage":    {given{configMap: "a: 2", status: attempted("a: 1")}, nil, []string{"the storage"}, want{Upgrade, "", ""}},
		"an unread source":     {given{secret: unread, status: attempted("a: 1")}, deployed("a: 1"), nil, want{Unknown, "", ""}},
		"values that are gone": {given{configMap: absent}, deployed("a: 1"), nil, want{Missing, "common", ""}},
	} {
		t.Run(name, func(t *testing.T) {
			row.check(t, new(Differ).Pending(row.now.side(t), row.stored, row.notChecked, nil))
		})
	}
}
