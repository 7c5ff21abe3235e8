package source

import "github.com/cespare/xxhash/v2"

// Names stands for any number of sources of one namespace, in 2 KiB. It can take
// another source for one of them, but never misses one.
type Names [2048]byte

// Add adds a source.
func (n *Names) Add(kind, name string) {
	at, bit := n.place(kind, name)
	n[at] |= bit
}

// MayHave reports false for a source that was certainly not added. Nil has none.
func (n *Names) MayHave(kind, name string) bool {
	if n == nil {
		return false
	}
	at, bit := n.place(kind, name)
	return n[at]&bit != 0
}

func (n *Names) place(kind, name string) (at uint64, bit byte) {
	hash := xxhash.Sum64String(kind + "/" + name)
	return hash / 8 % uint64(len(n)), 1 << (hash % 8)
}
