package values

import (
	"io"

	"github.com/fluxcd/pkg/chartutil"
	yamlv2 "go.yaml.in/yaml/v2"
	"sigs.k8s.io/yaml"
)

// pieceNodes is how many values are encoded at a time.
const pieceNodes = 8192

// encode writes the very bytes that chartutil.Encode does, in less memory.
//
// The YAML encoder holds on to all that it has written, which for 4 MiB of
// values comes to over 100 MiB. So large values are encoded in pieces. In block
// style, the text of the values up to any leaf is a prefix of the whole text.
// Each piece therefore starts with the last leaf of the one before, which puts
// the encoder where it left off, and the text up to that leaf is dropped.
func encode(w io.Writer, values map[string]any, size int) error {
	whole := yaml.JSONObjectToYAMLObject(values)
	chartutil.SortMapSlice(whole)
	for from := 0; ; {
		var written counter
		if from > 0 {
			overlap, _ := (&cutter{from: from, until: from}).cut(whole)
			if err := yamlv2.NewEncoder(&written).Encode(overlap); err != nil {
				return err
			}
		}
		c := cutter{from: from, until: from + size}
		piece, _ := c.cut(whole)
		err := yamlv2.NewEncoder(&skipper{to: w, skip: int(written)}).Encode(piece)
		if err != nil || !c.full {
			return err
		}
		from = c.at
	}
}

// cutter numbers the nodes of a tree in the order of their text, and keeps the
// leaves from one number up to the first at or past another.
type cutter struct {
	from, until, at int
	full            bool
}

// cut returns the kept leaves under node, in copies of the maps and lists that hold them.
func (c *cutter) cut(node any) (kept any, ok bool) {
	c.at++
	if items, _ := node.(yamlv2.MapSlice); len(items) > 0 {
		var part yamlv2.MapSlice
		for i := 0; i < len(items) && !c.full; i++ {
			if value, ok := c.cut(items[i].Value); ok {
				part = append(part, yamlv2.MapItem{Key: items[i].Key, Value: value})
			}
		}
		return part, part != nil
	}
	if items, _ := node.([]any); len(items) > 0 {
		var part []any
		for i := 0; i < len(items) && !c.full; i++ {
			if value, ok := c.cut(items[i]); ok {
				part = append(part, value)
			}
		}
		return part, part != nil
	}
	c.full = c.at >= c.until
	return node, c.at >= c.from
}

// counter counts the bytes written to it.
type counter int

func (c *counter) Write(p []byte) (int, error) {
	*c += counter(len(p))
	return len(p), nil
}

// skipper drops the first bytes written to it.
type skipper struct {
	to   io.Writer
	skip int
}

func (s *skipper) Write(p []byte) (int, error) {
	dropped := min(s.skip, len(p))
	s.skip -= dropped
	n, err := s.to.Write(p[dropped:])
	return dropped + n, err
}
