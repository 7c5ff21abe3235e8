package watcher

// store is a reflector's store that keeps nothing, and hands each object on. An informer would cache them all.
type store[T any] struct {
	set, remove func(T)
	// replace takes a full list, which follows any gap in the watch.
	replace func([]T)
}

func (s store[T]) Add(obj any) error { return s.Update(obj) }

func (s store[T]) Update(obj any) error {
	if item, ok := obj.(T); ok {
		s.set(item)
	}
	return nil
}

func (s store[T]) Delete(obj any) error {
	if item, ok := obj.(T); ok {
		s.remove(item)
	}
	return nil
}

func (s store[T]) Replace(objects []any, _ string) error {
	items := make([]T, 0, len(objects))
	for _, obj := range objects {
		if item, ok := obj.(T); ok {
			items = append(items, item)
		}
	}
	s.replace(items)
	return nil
}

func (store[T]) Resync() error { return nil }
