package source

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

func reading(key string, role Role, hash uint64) Reading {
	return Reading{Use: Use{ID{Secret, "apps", "db"}, key, role}, Last: KeyContent{Presence: Found, Hash: hash}}
}

func TestContentCannotBePrintedByAccident(t *testing.T) {
	const password = "hunter2"
	key := KeyContent{Presence: Found, Content: NewContent(password)}
	shown, err := json.Marshal(View{{Last: key}})
	if err != nil {
		t.Fatal(err)
	}
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%x"} {
		for _, value := range []any{key.Content, &key, View{{Last: key}}} {
			shown = fmt.Appendf(shown, verb, value)
		}
	}
	if s := string(shown); strings.Contains(s, password) || strings.Contains(s, hex.EncodeToString([]byte(password))) {
		t.Errorf("the content shows in %s", s)
	}
	if got := key.Content.Reveal(); got != password {
		t.Errorf("Reveal() = %q", got)
	}
}

func TestAViewIsCompleteOnceEveryKeyIsKnown(t *testing.T) {
	for _, c := range []struct {
		presence        Presence
		stale, complete bool
	}{
		{Unread, false, false},
		{Found, false, true},
		{Found, true, true},
		{KeyMissing, true, true},
		{ObjectMissing, false, true},
		{ObjectMissing, true, false},
	} {
		view := View{reading("a", Values, 1), {Last: KeyContent{Presence: c.presence}, Stale: c.stale}}
		if view.Complete() != c.complete || view.Stale() != c.stale {
			t.Errorf("%+v: complete %t, stale %t", c, view.Complete(), view.Stale())
		}
	}
}

func TestTheFingerprintFollowsTheKeysOfOneRoleInOrder(t *testing.T) {
	fingerprint := func(a, b, lookup uint64) uint64 {
		return View{reading("a", Values, a), reading("b", Values, b), reading("c", Lookup, lookup)}.Fingerprint(Values)
	}
	if fingerprint(1, 0, 3) != fingerprint(1, 0, 4) {
		t.Error("a lookup changed the fingerprint of the values")
	}
	if fingerprint(1, 0, 3) == fingerprint(2, 0, 3) || fingerprint(1, 0, 3) == fingerprint(0, 1, 3) {
		t.Error("an edit, or a value that moved to another key, left the fingerprint as it was")
	}
}

func TestOnlyEditedKeysCountAsChanged(t *testing.T) {
	a, b, editedB := reading("a", Values, 1), reading("b", Values, 2), reading("b", Values, 3)
	marks := View{a, b}.Marks()
	for name, c := range map[string]struct {
		view     View
		changed  View
		sameUses bool
	}{
		"untouched":            {View{a, b}, nil, true},
		"edited":               {View{a, editedB}, View{editedB}, true},
		"reordered":            {View{b, a}, nil, false},
		"reordered and edited": {View{editedB, a}, View{editedB}, false},
		"newly referenced":     {View{a, b, reading("c", Values, 9)}, nil, false},
		"not read yet":         {View{a, {Use: b.Use}}, nil, true},
	} {
		if got := c.view.Since(marks); !slices.Equal(got, c.changed) || c.view.SameUses(marks) != c.sameUses {
			t.Errorf("%s: changed %v, same uses %t", name, got, c.view.SameUses(marks))
		}
	}
}

func TestAMessageNamesEachKeyOnce(t *testing.T) {
	view := View{reading("a", Values, 1), reading(AllKeys, Lookup, 2), reading("a", Lookup, 1), reading("b c", Values, 1)}
	if got, want := view.Names(), []string{"Secret/db key a", "Secret/db", `Secret/db key "b c"`}; !slices.Equal(got, want) {
		t.Errorf("names %q, want %q", got, want)
	}
	if got := view.With(Lookup); !slices.Equal(got, view[1:3]) {
		t.Errorf("lookups %v", got)
	}
}

func TestTheGraceRunsFromTheLatestDeletion(t *testing.T) {
	latest := time.Unix(200, 0)
	if got := (View{{}, {GoneAt: latest}, {GoneAt: time.Unix(100, 0)}}).LastGone(); !got.Equal(latest) {
		t.Errorf("LastGone() = %v", got)
	}
}
