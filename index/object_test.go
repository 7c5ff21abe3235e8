package index

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/values-watcher/values-watcher/internal/flux/source"
)

func TestAbsentAndEmptyAreDifferent(t *testing.T) {
	for _, id := range []source.ID{configMap, secret} {
		f := newFixture(t, nil)
		f.Track(web, valuesFrom(id, "a"))
		for _, step := range []struct {
			content data
			want    source.Presence
		}{
			{nil, source.ObjectMissing},
			{data{}, source.KeyMissing},
			{data{"a": ""}, source.Found},
			{data{"b": ""}, source.KeyMissing},
		} {
			f.put(step.content)
			users, _ := f.read(id)
			if got := f.View(web)[0].Last; !users[web] || got.Presence != step.want || (got.Hash != 0) != (step.want == source.Found) {
				t.Errorf("%s with %q: changed %t, found %+v", id, step.content, users[web], got)
			}
		}
	}
}

func TestANameThatNoObjectCanHaveIsMissingWithoutARequest(t *testing.T) {
	for _, name := range []string{"", "..", "other/shared", "Shared"} {
		f := newFixture(t, data{"a": "1"})
		got := f.look(source.ID{Kind: source.Secret, Namespace: "apps", Name: name}, "a", source.Values)
		if got.Last.Presence != source.ObjectMissing || f.reads != 0 {
			t.Errorf("%q: found %+v in %d reads", name, got.Last, f.reads)
		}
	}
}

func TestAMissingKeyGetsAHint(t *testing.T) {
	for want, content := range map[string]data{
		"did you mean values.yml?": {"values.yml": "", "other": ""},
		"did you mean only-key?":   {"only-key": ""},
		"":                         {"one": "", "two": ""},
	} {
		if got := newFixture(t, content).look(configMap, "values.yaml", source.Values).Last.Hint; got != want {
			t.Errorf("with %q the hint is %q, want %q", content, got, want)
		}
	}
}

func TestBinaryDataCountsForALookupAndNotForValues(t *testing.T) {
	f := newFixture(t, data{})
	f.object.BinaryData = map[string][]byte{"a": {0xff}}
	const hint = "it is under binaryData, which Flux does not read; move it to data"
	if got := f.look(configMap, "a", source.Values).Last; got.Presence != source.KeyMissing || got.Hint != hint {
		t.Errorf("as values: %+v", got)
	}
	if got := f.look(configMap, "a", source.Lookup).Last; got.Presence != source.Found {
		t.Errorf("as a lookup: %+v", got)
	}
}

// These HMACs stand in the state annotation of users' releases. A watcher that
// computes others forces every one of those releases when it is upgraded.
func TestHMACsStayAsTheyAreStored(t *testing.T) {
	f := newFixture(t, data{"tls.key": "hunter2", "empty": ""})
	check := func(id source.ID, key, want string) {
		t.Helper()
		if got := f.look(id, key, source.Lookup).Last.HMAC; got != want {
			t.Errorf("%s key %q has the HMAC %s, want %s", id, key, got, want)
		}
	}
	check(secret, "tls.key", "e43a7aae028715fe71f673fa4480e2b9")
	check(secret, "empty", "c75c9ba0e4fc1ae5f87153fadb10bf9c")
	check(secret, "no-such-key", "b7a1135a2aa2752addec488173497e75")
	check(secret, source.AllKeys, "a21c3a67e77b5f3e3e063db37409a9df")
	f.object.BinaryData = map[string][]byte{"logo": {0xff, 0}}
	check(configMap, source.AllKeys, "31b8deff0f48fbc5026bfde501171e10")
	f.put(nil)
	check(secret, "tls.key", "absent")
}

func TestARecreatedSourceHasANewHMACAndTheSameHash(t *testing.T) {
	f := newFixture(t, data{"a": "1"})
	before := f.look(secret, "a", source.Lookup).Last
	f.put(data{"a": "1"})
	f.object.UID = "uid-2"
	users, _ := f.read(secret)
	if after := f.View(web)[0].Last; !users[web] || after.HMAC == before.HMAC || after.Hash != before.Hash {
		t.Errorf("changed %t, from %+v to %+v", users[web], before, after)
	}
}

func TestTheWriterOfAKeyIsItsLatestOwner(t *testing.T) {
	managers := []struct {
		name   string
		at     int64
		fields string
	}{
		{"labeller", 9, `{"f:metadata":{"f:labels":{"f:version":{},"f:data":{}}},"f:type":{}}`},
		{"rotator", 3, `{"f:data":{"f:version":{}}}`},
		{"kubectl", 1, `{"f:data":{".":{},"f:version":{},"f:type":{}}}`},
		{"applier", 2, `{"f:stringData":{"f:token":{}}}`},
		{"uploader", 4, `{"f:binaryData":{"f:logo":{}}}`},
	}
	for key, want := range map[string]int{"version": 1, "type": 2, "token": 3, "logo": 4, source.AllKeys: 4, "removed": 0} {
		f := newFixture(t, data{"version": "1", "type": "a", "token": "t"})
		f.object.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: "bare"}}
		for _, m := range managers {
			f.object.ManagedFields = append(f.object.ManagedFields,
				metav1.ManagedFieldsEntry{Manager: m.name, Time: new(metav1.Unix(m.at, 0)), FieldsV1: metav1.NewFieldsV1(m.fields)})
		}
		got := f.look(configMap, key, source.Lookup).Last
		if m := managers[want]; got.Writer != m.name || !got.WrittenAt.Equal(time.Unix(m.at, 0)) {
			t.Errorf("key %q was written by %s at %d, want %s", key, got.Writer, got.WrittenAt.Unix(), m.name)
		}
	}
}
