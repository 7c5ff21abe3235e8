package source

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/values-watcher/values-watcher/internal/flux/budget"
)

// kilobyte takes 1,000 bytes in a cache.
var kilobyte = strings.Repeat("x", 1000-slotCost)

func TestCacheDropsTheOldestOfTheNamespaceThatIsFull(t *testing.T) {
	s := NewContentCache(budget.Limit{Namespace: 2000, Total: 10_000})
	neighbour, first, second := s.Put("quiet", kilobyte), s.Put("busy", kilobyte), s.Put("busy", kilobyte)
	pinned, _ := View{{Last: KeyContent{Content: first}}}.Pinned()

	s.Put("busy", kilobyte)

	if neighbour.Dropped() || !first.Dropped() || second.Dropped() || first.Size() != len(kilobyte) {
		t.Errorf("dropped: the neighbour's %t, the first %t, the second %t", neighbour.Dropped(), first.Dropped(), second.Dropped())
	}
	if _, whole := (View{{Last: KeyContent{Content: first}}}).Pinned(); whole || pinned[0].Last.Content.Reveal() != kilobyte {
		t.Errorf("a view pinned afterwards is whole: %t; one pinned before has %d bytes", whole, len(pinned[0].Last.Content.Reveal()))
	}
}

func TestCacheGivesBackWhatWasPutWhetherItCompressesOrNot(t *testing.T) {
	noise := make([]byte, 1000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	for data, compressed := range map[string]bool{"": false, "a: 1": false, string(noise): false, kilobyte: true, strings.Repeat("x", maxMarked+1): false} {
		content := NewContentCache(CacheLimit).Put("apps", data).pin()
		if kept := len(*content.pinned.data); content.Reveal() != data || content.Size() != len(data) || (kept < len(data)) != compressed {
			t.Errorf("%d bytes are kept in %d, have the size %d, and come back as %d", len(data), kept, content.Size(), len(content.Reveal()))
		}
	}
}

func TestCacheDropsReplacedContentBeforeCurrent(t *testing.T) {
	s := NewContentCache(budget.Limit{Namespace: 3000, Total: 10_000})
	current, old := s.Put("apps", kilobyte), s.Put("apps", kilobyte)
	s.Retire("apps", old)
	if s.Put("apps", kilobyte); old.Dropped() {
		t.Error("replaced content is dropped while there is room, so an event could not name the paths")
	}
	if s.Put("apps", kilobyte); !old.Dropped() || current.Dropped() {
		t.Errorf("dropped: the replaced %t, the current %t", old.Dropped(), current.Dropped())
	}
}

func TestCacheNeverHoldsMoreThanItsLimit(t *testing.T) {
	limit, random := budget.Limit{Namespace: 200_000, Total: 500_000}, rand.New(rand.NewPCG(1, 2))
	s, all := NewContentCache(limit), map[string][]Content{}
	for range 2000 {
		namespace := fmt.Sprint(random.IntN(6))
		if own := all[namespace]; len(own) > 0 && random.IntN(3) == 0 {
			s.Retire(namespace, own[random.IntN(len(own))])
		} else {
			all[namespace] = append(own, s.Put(namespace, strings.Repeat("x", random.IntN(1<<random.IntN(19)))))
		}
		total := 0
		for namespace, own := range all {
			held := 0
			for _, content := range own {
				if !content.Dropped() {
					held += content.Size()
				}
			}
			if total += held; held > limit.Namespace || total > limit.Total {
				t.Fatalf("%s holds %d, and all at least %d", namespace, held, total)
			}
		}
	}
}
