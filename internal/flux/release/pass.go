package release

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// What a Pass has in place of a part that it leaves open.
const (
	Any           = "*"
	AnyGeneration = 0
)

// emptyPart stands in the annotation for a chart or digests that are "".
const emptyPart = "-"

// maxPass is more than the digests of all ways to merge and encode a release's values take.
const maxPass = 8 << 10

// Pass lets one attempt through a release's gate: a generation, a chart and values.
type Pass struct {
	Generation int64
	// Revision is the last of Helm's at which the pass stands: the present one, or the one that a running action is about to store.
	Revision int
	// Chart is as in Status.ChartRevision.
	Chart string
	// Digests is the beginnings of the digests that Flux may compute of the values, with commas between.
	Digests string
}

// OpenPass returns a pass for the release's present spec with any chart and values.
func (r *Release) OpenPass() Pass {
	return Pass{Generation: r.Generation, Revision: r.Status.Latest.Number, Chart: Any, Digests: Any}
}

// String returns the text of the annotation.
func (p Pass) String() string {
	generation := Any
	if p.Generation != AnyGeneration {
		generation = strconv.FormatInt(p.Generation, 10)
	}
	return fmt.Sprintf("%s %d %s %s", generation, p.Revision, cmp.Or(p.Chart, emptyPart), cmp.Or(p.Digests, emptyPart))
}

// parsePass returns a pass that never stands for a text that the gate would not take.
func parsePass(annotation string) *Pass {
	never := &Pass{Revision: -1}
	parts := strings.Split(annotation[:min(len(annotation), maxPass)], " ")
	if len(parts) != 4 {
		return never
	}
	p := &Pass{Chart: clip(parts[2]), Digests: strings.Clone(parts[3])}
	p.Generation, _ = strconv.ParseInt(parts[0], 10, 64) // the comparison below finds what is no number
	p.Revision, _ = strconv.Atoi(parts[1])
	if p.String() != annotation {
		return never
	}
	return p
}

// IsOpen reports whether the pass admits more than one chart, or any values.
func (p Pass) IsOpen() bool { return p.Chart == Any || p.Digests == Any }

// AdmitsChart takes a chart as in Status.ChartRevision.
func (p Pass) AdmitsChart(chart string) bool {
	return p.Chart == Any || p.Chart == chart || p.Chart == cmp.Or(chart, emptyPart)
}

// AdmitsDigest takes a digest, or as much of it as a pass has.
func (p Pass) AdmitsDigest(digest string) bool {
	return slices.ContainsFunc(strings.Split(p.Digests, ","), func(listed string) bool {
		return listed == Any || listed != "" && strings.HasPrefix(digest, listed)
	})
}
