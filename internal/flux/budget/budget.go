// Package budget limits the memory that one namespace, and all together, may have the process keep.
package budget

import "sync"

// Limit is so many bytes for each namespace, and for all.
type Limit struct{ Namespace, Total int }

// Budget counts bytes against a Limit. It is safe for concurrent use.
type Budget struct {
	limit Limit

	mu    sync.Mutex
	used  map[string]int
	total int
}

// New returns a budget of which nothing is used.
func New(limit Limit) *Budget { return &Budget{limit: limit, used: map[string]int{}} }

// Take charges a namespace for so many bytes, and reports false if they do not fit.
func (b *Budget) Take(namespace string, bytes int) bool {
	if bytes == 0 {
		return true
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.used[namespace]+bytes > b.limit.Namespace || b.total+bytes > b.limit.Total {
		return false
	}
	b.used[namespace] += bytes
	b.total += bytes
	return true
}

// Return gives back bytes that were taken.
func (b *Budget) Return(namespace string, bytes int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.total -= bytes
	b.used[namespace] -= bytes
	if b.used[namespace] == 0 {
		delete(b.used, namespace)
	}
}
