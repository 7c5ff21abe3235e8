package memory

import "reflect"

// active is the larger half of a release's memory. It is all zero for a release that has needed
// nothing since the watcher's start, as most of a fleet have, so it is allocated only when it is used.
type active struct {
	delivery    Delivery
	throttle    Throttle
	stored      Stored
	gate        Gate
	warnings    Warnings
	edit        Edit
	rendering   RenderCheck
	earlierSpec earlierSpec
	// blocked means that the values were last found missing or invalid.
	blocked bool
}

func (m *Memory) use() *active {
	if m.active == nil {
		m.active = &active{}
	}
	return m.active
}

// Compact frees the memory that holds nothing. No pointer that the methods below have returned may be kept past it.
func (m *Memory) Compact() {
	if m.active != nil && reflect.ValueOf(m.active).Elem().IsZero() {
		m.active = nil
	}
}

// Delivery returns what follows the release's triggers.
func (m *Memory) Delivery() *Delivery { return &m.use().delivery }

// Throttle returns what limits them.
func (m *Memory) Throttle() *Throttle { return &m.use().throttle }

// Stored returns what keeps the state annotation.
func (m *Memory) Stored() *Stored { return &m.use().stored }

// Gate returns what keeps the gate's annotations.
func (m *Memory) Gate() *Gate { return &m.use().gate }

// Warnings returns the warnings that hold.
func (m *Memory) Warnings() *Warnings { return &m.use().warnings }

// Edit returns what the events say about the last edit.
func (m *Memory) Edit() *Edit { return &m.use().edit }

// RenderCheck returns what follows an also-watch change whose force waits.
func (m *Memory) RenderCheck() *RenderCheck { return &m.use().rendering }
