package values

import (
	"fmt"
	"strings"
	"testing"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
)

func listed(tree *Tree) string {
	var all []string
	for _, leaf := range tree.Leaves(false) {
		all = append(all, leaf.Path+"="+show(&leaf.Value))
	}
	return strings.Join(all, " ")
}

func TestATypoInASecretDoesNotShowItsText(t *testing.T) {
	for _, typo := range []string{"{pw:@}", "db: {pw:@}", "{pw: a,@}", "pw: {@}", "pw:@: x", "{pw @}", "{pw=@}", "? @", "pw:\n  @:", "l: [{pw:@}]"} {
		good, bad := trace(`{"a": 1}`, file("pw: x")), trace(`{"a": 1}`, file(strings.ReplaceAll(typo, "@", marker)))
		all := fmt.Sprint(bad.Leaves(false), Changes(good, bad, false), Changes(bad, good, false), Overrides(good, bad, false), describeEdit(good, bad),
			Changes(Stored(*bad.root), good, false), Changes(Stored(nil), Stored(*bad.root), false, good))
		if strings.Contains(all, marker) || !strings.Contains(all, maskedKey) || !strings.Contains(fmt.Sprint(bad.Leaves(true)), marker) {
			t.Errorf("%q gives %s", typo, all)
		}
	}
}

func TestAnOldRevisionDoesNotShowAPasswordThatWasCutAtAComma(t *testing.T) {
	old, present := Stored(*trace("", at("pw", "a,"+marker+"=b")).root), trace("", at("pw", "corrected"))
	if got := fmt.Sprint(Changes(old, present, false)); strings.Contains(got, marker) || !strings.Contains(got, "pw") {
		t.Errorf("got %s", got)
	}
}

func TestWhatIsSubstitutedFromASecretIsMasked(t *testing.T) {
	for _, c := range []struct{ secret, content, want string }{
		{marker, "db: {password: " + marker + ", port: 5432}", "db.password=* db.port=5432"},
		{marker + "\n", "url: pg://u:" + marker + "@db", "url=*"},
		{marker, "a: " + strings.ToUpper(marker) + "\nb: x-hunter2m\nc: hunt", "a=* b=* c=*"},
		{"007", "pin: 007\nother: 8", "other=8 pin=*"},
		{"[ab, cd]", "l: [ab, cd]", "l[0]=* l[1]=*"},
		{"abc #def", "a: x-abc #def", "a=*"},
		{marker, "users: {" + marker + ": admin}", "users.(masked)=admin"},
		{"a," + marker, "{pw: a," + marker + "}", "(masked)=<nil> pw=*"},
		{"postgres", "postgresql: {user: postgres}", "postgresql.user=*"},
		{"https://hooks.example/T0", "docs: https://wiki.test", "docs=https://wiki.test"},
	} {
		from := &Substituted{Texts: []source.Content{source.NewContent(c.secret)}}
		if got := listed(trace("", file(c.content).public("x")).Knowing(Substitutions{"ConfigMap/x key k": from})); got != c.want {
			t.Errorf("%q: got %s, want %s", c.content, got, c.want)
		}
	}
}

func TestWhatFluxHasAppliedIsMaskedUntilItsKustomizationIsKnown(t *testing.T) {
	applied := file("{a: 1, pw:" + marker + "}").public("x")
	applied.last.AppliedBy = &release.Key{Name: "apps"}
	tree := trace(`{"b": 2}`, applied)
	if got := listed(tree); got != "a=* b=2 (masked)=*" {
		t.Errorf("got %s", got)
	}
	if got := describeEdit(trace("", file("").public("x")), tree).Changed; strings.Contains(got, marker) {
		t.Errorf("an event has %s", got)
	}
	if got := listed(tree.Knowing(nil)); !strings.HasPrefix(got, "a=1 b=2") {
		t.Errorf("got %s", got)
	}
}
