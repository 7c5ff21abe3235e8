package index

import (
	"context"
	"fmt"

	"github.com/values-watcher/values-watcher/internal/flux/source"
)

// Load returns a view whose content stays in memory, and reads again what has been dropped.
// If a source no longer has that content, it fails with a source.ChangedError.
func (ix *Index) Load(ctx context.Context, view source.View) (source.View, error) {
	view, _ = view.Pinned()
	for i := range view {
		if !view[i].Last.Content.Dropped() {
			continue
		}
		id := view[i].ID
		obj, err := fetch(ctx, ix.reader, id)
		if err != nil {
			return nil, fmt.Errorf("read %s again: %w", id, err)
		}
		for j := i; j < len(view); j++ {
			r := &view[j]
			if r.ID == id && r.Last.Content.Dropped() {
				if obj.key(r.Key, r.Role).Hash != r.Last.Hash {
					return nil, source.ChangedError{ID: id}
				}
				r.Last.Content = source.NewContent(obj.data[r.Key])
			}
		}
	}
	return view, nil
}
