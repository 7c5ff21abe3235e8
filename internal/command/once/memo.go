package once

import "strings"

// Memo holds what one function has made of texts. Unlike a Map, it is bounded, and not safe for concurrent use. The zero value is ready.
type Memo[T any] struct {
	results map[string]T
	bytes   int
}

// Get returns the result for a text, which the caller must not change. An error is not remembered.
// Once the texts pass a limit of bytes, all are forgotten.
func (m *Memo[T]) Get(text string, limit int, compute func(string) (T, error)) (T, error) {
	if result, known := m.results[text]; known {
		return result, nil
	}
	text = strings.Clone(text) // or a part would keep the whole of a longer text in memory
	result, err := compute(text)
	if err != nil {
		return result, err
	}
	if m.results == nil || m.bytes+len(text) > limit {
		*m = Memo[T]{results: map[string]T{}}
	}
	m.results[text] = result
	m.bytes += len(text)
	return result, nil
}
