package budget

import "testing"

func TestEachNamespaceHasItsShareOfTheTotal(t *testing.T) {
	b := New(Limit{Namespace: 10, Total: 25})
	for i, step := range []struct {
		namespace string
		bytes     int // negative gives back
		fits      bool
	}{
		{"a", 10, true}, {"a", 1, false}, {"a", 0, true}, {"b", 11, false}, {"b", 10, true},
		{"c", 6, false}, {"c", 5, true}, {"a", -4, true}, {"c", 4, true}, {"a", 1, false},
	} {
		if step.bytes < 0 {
			b.Return(step.namespace, -step.bytes)
		} else if got := b.Take(step.namespace, step.bytes); got != step.fits {
			t.Errorf("step %d, %+v: got %t", i, step, got)
		}
	}
}
