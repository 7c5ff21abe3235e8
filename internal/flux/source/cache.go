package source

import (
	"sync"
	"weak"

	"github.com/values-watcher/values-watcher/internal/flux/budget"
)

// CacheLimit has room for the largest values of two releases in each namespace.
var CacheLimit = budget.Limit{Namespace: 8 << 20, Total: 32 << 20}

// slotCost is what a content takes besides its data.
const slotCost = 64

// ContentCache keeps content within a limit on its uncompressed size, by dropping the oldest. Whether
// a key has changed is known from its hash, so dropped content costs only a read before the next merge.
type ContentCache struct {
	limit budget.Limit

	mu    sync.Mutex
	rows  map[string]*row
	total int
}

// row is the content of one namespace.
type row struct {
	bytes int
	// ring is the head of a circular list of the current contents: ring.newer is the oldest.
	ring slot
	// replaced is what edits have replaced, oldest first. It lives only while some release's Marks hold it.
	replaced []replaced
}

type replaced struct {
	slot  weak.Pointer[slot]
	bytes int
}

// NewContentCache returns an empty one, which is safe for concurrent use.
func NewContentCache(limit budget.Limit) *ContentCache {
	return &ContentCache{limit: limit, rows: map[string]*row{}}
}

// Put wraps data. The caller must Retire the content when its key changes or is forgotten.
func (s *ContentCache) Put(namespace, data string) Content {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.rows[namespace]
	if r == nil {
		r = &row{}
		r.ring.older, r.ring.newer, s.rows[namespace] = &r.ring, &r.ring, r
	}
	next := &slot{size: len(data), older: r.ring.older, newer: &r.ring}
	next.data.Store(pack(data))
	next.older.newer, r.ring.older = next, next
	s.charge(r, next.size+slotCost)
	s.shrink(namespace, s.limit.Namespace)
	for s.total > s.limit.Total { // the fuller namespaces give way
		average := s.total / len(s.rows)
		for other, r := range s.rows {
			if r.bytes >= average {
				s.shrink(other, r.bytes*3/4)
			}
		}
	}
	return Content{slot: next}
}

// Retire takes content that is no longer current.
func (s *ContentCache) Retire(namespace string, c Content) {
	s.mu.Lock()
	defer s.mu.Unlock()
	old, r := c.slot, s.rows[namespace]
	if old == nil || old.newer == nil {
		return
	}
	if old.size > maxMarked {
		s.drop(r, old)
	} else {
		old.unlink()
		r.replaced = append(r.replaced, replaced{weak.Make(old), old.size + slotCost})
	}
	s.shrink(namespace, s.limit.Namespace)
}

// shrink drops a namespace's content until it takes at most so many bytes.
func (s *ContentCache) shrink(namespace string, bytes int) {
	r := s.rows[namespace]
	for r.bytes > bytes {
		if len(r.replaced) == 0 {
			s.drop(r, r.ring.newer)
			continue
		}
		if old := r.replaced[0].slot.Value(); old != nil {
			old.data.Store(nil)
		}
		s.charge(r, -r.replaced[0].bytes)
		r.replaced = r.replaced[1:]
	}
	if r.bytes == 0 {
		delete(s.rows, namespace)
	}
}

func (s *ContentCache) drop(r *row, old *slot) {
	old.unlink()
	old.data.Store(nil)
	s.charge(r, -old.size-slotCost)
}

func (s *ContentCache) charge(r *row, bytes int) { r.bytes, s.total = r.bytes+bytes, s.total+bytes }

func (s *slot) unlink() {
	s.older.newer, s.newer.older = s.newer, s.older
	s.older, s.newer = nil, nil
}
