// Package once computes a result at most once for each key.
package once

import "sync"

// Map keeps each key's first result, an error too. Callers with one key wait for the same computation. The zero value is ready.
type Map[K comparable, V any] struct{ results sync.Map }

// Try returns the result of the first call with a key.
func (m *Map[K, V]) Try(key K, compute func() (V, error)) (V, error) {
	first, _ := m.results.LoadOrStore(key, sync.OnceValues(compute))
	return first.(func() (V, error))()
}

// Get is Try for a computation that cannot fail.
func (m *Map[K, V]) Get(key K, compute func() V) V {
	result, _ := m.Try(key, func() (V, error) { return compute(), nil })
	return result
}
