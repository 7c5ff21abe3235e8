package index

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
)

func TestOneReadServesEveryReleaseAndNamesTheOneWhoseKeyChanged(t *testing.T) {
	content, want := data{}, map[release.Key]bool{}
	f := newFixture(t, content)
	for i := range 200 {
		user := release.Key{Namespace: "apps", Name: fmt.Sprint("web-", i)}
		content[user.Name], want[user] = "a: 1", i == 7
		f.Track(user, valuesFrom(configMap, user.Name))
	}
	if _, edited := f.read(configMap); edited {
		t.Error("the first read counts as an edit")
	}

	content["web-7"] = "a: 2"
	f.put(content)
	if users, edited := f.read(configMap); !edited || !maps.Equal(users, want) || f.reads != 2 {
		t.Errorf("edited %t after %d reads, users %v", edited, f.reads, users)
	}
}

func TestOnlyTheContentOfReferencedValuesIsKept(t *testing.T) {
	f := newFixture(t, data{"values": "kept", "tls.key": "looked up", "value": "kubeconfig", "other": "unreferenced"})
	f.Track(web, []source.Use{
		{ID: secret, Key: "values"}, {ID: secret, Key: "tls.key", Role: source.Lookup},
		{ID: secret, Key: "value", Role: source.KubeConfig}, {ID: secret, Key: source.AllKeys, Role: source.Lookup},
	})
	f.read(secret)
	f.read(secret)
	kept := data{}
	for _, key := range f.sources[secret].keys {
		kept[key.name] = key.last.Content.Reveal()
	}
	if want := (data{"values": "kept", "tls.key": "", "value": "", source.AllKeys: ""}); !maps.Equal(kept, want) {
		t.Errorf("kept %q, want %q", kept, want)
	}
}

func TestASourceIsReadAgainOnlyForANewKey(t *testing.T) {
	f := newFixture(t, data{"a": "1", "b": "2", "c": "3"})
	for _, step := range []struct {
		user release.Key
		keys []string
		read bool
	}{
		{web, []string{"a", "b"}, true},
		{web, []string{"b", "a"}, false},
		{api, []string{"b"}, false},
		{api, []string{"c", "b"}, true},
	} {
		unread := f.Track(step.user, valuesFrom(configMap, step.keys...))
		if step.read != slices.Equal(unread, []source.ID{configMap}) || step.read == f.View(step.user).Complete() {
			t.Fatalf("%+v: asked to read %v", step, unread)
		}
		f.read(configMap)
		for i, r := range f.View(step.user) {
			if got := r.Last.Content.Reveal(); got != f.object.Data[step.keys[i]] {
				t.Errorf("%+v: key %d holds %q", step, i, got)
			}
		}
	}
}

func TestEverythingIsForgottenWithItsLastRelease(t *testing.T) {
	f := newFixture(t, data{"a": "1", "b": "2"})
	f.Track(web, append(valuesFrom(configMap, "a", "b", "a"), valuesFrom(secret, "a")...))
	f.Track(api, valuesFrom(configMap, "a"))
	f.read(configMap)

	f.Track(web, nil)
	if !slices.Equal(f.Sources(), []source.ID{configMap}) || len(f.sources[configMap].keys) != 1 || !f.View(api).Complete() {
		t.Errorf("with one release left: sources %v, its view %v", f.Sources(), f.View(api))
	}
	f.Track(api, nil)
	f.read(configMap)
	if len(f.sources) != 0 || len(f.uses) != 0 || f.Invalidate(configMap, "9") || f.reads != 1 {
		t.Errorf("with none left: sources %v, uses %v, %d reads", f.sources, f.uses, f.reads)
	}
}

func TestAFailedReadIsNotAMissingSource(t *testing.T) {
	resource := corev1.Resource("secrets")
	for name, failure := range map[string]error{
		"403":           apierrors.NewForbidden(resource, "shared", nil),
		"429":           apierrors.NewTooManyRequests("slow down", 1),
		"503":           apierrors.NewServiceUnavailable("etcd"),
		"time-out":      context.DeadlineExceeded,
		"a proxy's 404": apierrors.NewGenericServerResponse(404, "GET", resource, "shared", "no route", 0, true),
	} {
		f := newFixture(t, data{"a": "1"})
		before := f.look(secret, "a", source.Values)
		f.Track(api, valuesFrom(secret, "b"))
		f.Invalidate(secret, f.put(data{"a": "2"}))
		f.failure = failure
		users, edited, err := f.Read(t.Context(), secret)
		if !errors.Is(err, failure) || edited || !maps.Equal(users, map[release.Key]bool{web: false, api: false}) {
			t.Errorf("%s: users %v, edited %t, error %v", name, users, edited, err)
		}
		before.Stale, before.StaleSince, before.Err = true, f.clock, failure
		if got := f.View(web)[0]; got != before || f.View(api).Complete() {
			t.Errorf("%s: found %+v, and for the new key %+v", name, got.Last, f.View(api)[0].Last)
		}

		f.failure = nil
		if got := f.look(secret, "a", source.Values); got.Err != nil || got.Stale || got.Last.Content.Reveal() != "2" {
			t.Errorf("%s, then a good read: error %v, stale %t", name, got.Err, got.Stale)
		}
	}
}

func TestOnlyASourceThatWasSeenToExistIsGone(t *testing.T) {
	f := newFixture(t, nil)
	goneAt := func(content data) time.Time {
		f.put(content)
		return f.look(configMap, "a", source.Values).GoneAt
	}
	if !goneAt(nil).IsZero() || !goneAt(data{}).IsZero() {
		t.Error("gone without a deletion")
	}
	if deleted := goneAt(nil); !deleted.Equal(f.clock) || !goneAt(nil).Equal(deleted) {
		t.Errorf("gone at %v, want the time of the first read that missed it", deleted)
	}
	if !goneAt(data{}).IsZero() {
		t.Error("still gone after it came back")
	}
}

func TestAChangeIsDatedFromTheFirstEventThatToldOfIt(t *testing.T) {
	f := newFixture(t, data{"a": "1"})
	f.look(configMap, "a", source.Values)
	if f.Invalidate(configMap, f.object.ResourceVersion) || f.View(web).Stale() {
		t.Error("an event for the version already read asks for another read")
	}
	f.Invalidate(configMap, f.put(data{"a": "2"}))
	heard := f.clock
	f.Invalidate(configMap, f.put(data{"a": "3"}))
	f.read(configMap)
	f.Invalidate(configMap, f.put(data{"a": "3", "other": "1"}))
	if got := f.look(configMap, "a", source.Values).Last.ChangedAt; !got.Equal(heard) {
		t.Errorf("changed at %v, want %v", got, heard)
	}
}

func TestAnEditDuringAReadIsNotLost(t *testing.T) {
	f := newFixture(t, data{"a": "1"})
	f.afterRead = func() { f.Invalidate(configMap, f.put(data{"a": "2"})) }
	if got := f.look(configMap, "a", source.Values); !got.Stale {
		t.Error("the overtaken read counts as current")
	}
	f.afterRead = func() {}
	if got := f.look(configMap, "a", source.Values); got.Stale || got.Last.Content.Reveal() != "2" {
		t.Errorf("stale %t, content %q", got.Stale, got.Last.Content.Reveal())
	}
}

// While nobody used the source, its events were dropped.
func TestAReadBegunForADeletedReleaseDoesNotServeANewOne(t *testing.T) {
	f := newFixture(t, data{"a": "1"})
	f.Track(web, valuesFrom(configMap, "a"))
	f.afterRead = func() {
		f.Track(web, nil)
		f.Track(api, valuesFrom(configMap, "a"))
	}
	if users, _ := f.read(configMap); len(users) != 0 || f.View(api).Complete() {
		t.Errorf("users %v, view %v", users, f.View(api))
	}
}
