package values

import (
	"crypto/sha256"
	"encoding/json"
	"sync"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
)

// memoSize need only cover the releases that one edit sets off.
const memoSize = 256

// Memo merges once for all the releases of a namespace that have the same
// inline values and references. The zero value is ready, and safe for concurrent use.
type Memo struct {
	mu      sync.Mutex
	results map[memoKey]Results
}

// memoKey stands for all that a merge depends on.
type memoKey [sha256.Size]byte

func memoKeyOf(rel *release.Release, view source.View) memoKey {
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode([]any{rel.Key.Namespace, rel.ValuesFrom, PossibleVariants(rel), rel.Excess().Inline, rel.Excess().WhyUnlisted, view.Fingerprint(source.Values)})
	hash.Write(rel.Inline)
	return memoKey(hash.Sum(nil))
}

// ComputeAll is the function of that name. What it remembers costs nothing, so it is returned whatever the limit.
func (m *Memo) ComputeAll(rel *release.Release, view source.View, limit int) Results {
	key := memoKeyOf(rel, view)
	m.mu.Lock()
	result, known := m.results[key]
	m.mu.Unlock()
	if known {
		return result
	}
	result = ComputeAll(rel, view, limit)
	// The key holds neither the limit nor why a key is missing.
	if result.Fault() == NoFault || result.Fault() == Invalid {
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.results == nil || len(m.results) == memoSize {
			m.results = map[memoKey]Results{}
		}
		m.results[key] = result
	}
	return result
}
