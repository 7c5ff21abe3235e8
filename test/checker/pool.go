package checker

import (
	"bytes"
	"encoding/binary"
	"reflect"
	"time"
	"unsafe"
)

// pool gives equal parts of states one number.
type pool[T any] struct {
	numbers map[string]uint32
	parts   []T
	buffer  []byte
}

// number takes a part that a step may have changed, and the number that it had before.
func (p *pool[T]) number(part *T, before uint32) uint32 {
	// Most steps leave most parts alone. Their slices are never changed in place, so equal bytes are equal parts.
	raw := func(part *T) []byte { return unsafe.Slice((*byte)(unsafe.Pointer(part)), unsafe.Sizeof(*part)) } //nolint:gosec // it only reads
	if int(before) < len(p.parts) && bytes.Equal(raw(part), raw(&p.parts[before])) {
		return before
	}
	p.buffer = encode(p.buffer[:0], reflect.ValueOf(part).Elem())
	n, known := p.numbers[string(p.buffer)]
	if !known {
		n = uint32(len(p.parts)) //nolint:gosec // memory ends sooner
		p.numbers[string(p.buffer)], p.parts = n, append(p.parts, *part)
	}
	return n
}

// encode is many times faster than JSON, and the checker does little else.
func encode(out []byte, v reflect.Value) []byte {
	switch v.Kind() {
	case reflect.Bool, reflect.Pointer, reflect.Map:
		if v.IsZero() {
			return append(out, 0)
		}
		if out = append(out, 1); v.Kind() != reflect.Bool {
			return encode(out, v.Elem()) // a map must be nil
		}
	case reflect.String:
		return append(append(out, v.String()...), 0)
	case reflect.Slice, reflect.Array:
		out = binary.AppendVarint(out, int64(v.Len()))
		for i := range v.Len() {
			out = encode(out, v.Index(i))
		}
	case reflect.Struct:
		if at, isTime := reflect.TypeAssert[*time.Time](v.Addr()); isTime {
			return binary.AppendVarint(out, at.Unix()-now.Unix())
		}
		for i := range v.NumField() {
			out = encode(out, v.Field(i))
		}
	default:
		if v.CanInt() {
			return binary.AppendVarint(out, v.Int())
		}
		return binary.AppendUvarint(out, v.Uint())
	}
	return out
}
