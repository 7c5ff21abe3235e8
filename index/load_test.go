package index

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/values-watcher/values-watcher/internal/flux/budget"
	"github.com/values-watcher/values-watcher/internal/flux/source"
)

func TestDroppedContentIsReadAgainOnlyAsItWas(t *testing.T) {
	f := newFixture(t, data{"a": "1", "b": "2"})
	f.Index = NewWith(source.NewContentCache(budget.Limit{}), f, time.Now)
	f.Track(web, valuesFrom(secret, "a", "b"))
	f.read(secret)

	view, err := f.Load(t.Context(), f.View(web))
	if err != nil || view[0].Last.Content.Reveal()+view[1].Last.Content.Reveal() != "12" || f.reads != 2 {
		t.Errorf("error %v after %d reads", err, f.reads)
	}
	for _, edit := range []data{{"a": "1", "b": "3"}, {"a": "1"}, nil} {
		f.put(edit)
		if _, err := f.Load(t.Context(), f.View(web)); !errors.Is(err, source.ChangedError{ID: secret}) {
			t.Errorf("after the edit %v: error %v", edit, err)
		}
	}
}

func TestSearchForNearMatchesEndsAtItsLimit(t *testing.T) {
	long := strings.Repeat("k", 240)
	content, missing := data{}, []string{}
	for _, letter := range strings.Split("abcdefghijklmnopqrstuvwxyz", "") {
		content[long+letter+letter], missing = "", append(missing, long+letter)
	}
	f := newFixture(t, content)
	f.Track(web, valuesFrom(configMap, missing...))
	f.read(configMap)

	if view := f.View(web); view[0].Last.Hint == "" || view[len(view)-1].Last.Hint != "" {
		t.Errorf("the first hint is %.20q and the last %.20q", view[0].Last.Hint, view[len(view)-1].Last.Hint)
	}
}
