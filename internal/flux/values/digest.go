package values

import (
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"io"
	"slices"
	"strings"
)

// Digest is what helm-controller would record for a release's values, in each
// algorithm that we know. It can be compared and not shown: it is a plain hash
// of what may be a short password.
type Digest struct {
	sums
	// listInList means that the values hold a list directly in a list.
	listInList bool
	// orderings is set where the controller may encode the values in more than one way.
	orderings *orderings
}

// sums holds the first 128 bits of each sum. They serve a comparison as well, in a third of the memory.
type sums struct{ sha256, sha384, sha512 [keptBytes]byte }

const keptBytes = 16

// Comparison is how a Digest stands to the one that Flux last attempted.
type Comparison uint8

// Incomparable means that one of the two is missing, or the algorithm unknown.
const (
	Incomparable Comparison = iota
	Equal
	Different
)

// digestOf encodes last, so that the merged values can be freed once the encoder has its own copy.
func digestOf(merged map[string]any, unsorted bool) (d *Digest, err error) {
	d = &Digest{listInList: hasListInList(merged)}
	if unsorted {
		d.addOrderings(merged)
	}
	d.sums, err = sumsOf(func(w io.Writer) error {
		if len(merged) == 0 { // Flux digests empty values as no bytes at all
			return nil
		}
		return encode(w, merged, pieceNodes)
	})
	return d, err
}

func sumsOf(write func(io.Writer) error) (s sums, err error) {
	h256, h384, h512 := sha256.New(), sha512.New384(), sha512.New()
	err = write(io.MultiWriter(h256, h384, h512))
	copy(s.sha256[:], h256.Sum(nil))
	copy(s.sha384[:], h384.Sum(nil))
	copy(s.sha512[:], h512.Sum(nil))
	return s, err
}

// Compare compares d, which may be nil, with status.lastAttemptedConfigDigest.
func (d *Digest) Compare(attempted string) Comparison {
	if d == nil {
		return Incomparable
	}
	switch comparison := d.compare(attempted); {
	case comparison != Different || d.orderings == nil:
		return comparison
	case d.orderings.tooMany:
		return Incomparable
	case slices.ContainsFunc(d.orderings.sums, func(s sums) bool { return s.compare(attempted) == Equal }):
		return Equal
	}
	return Different
}

func (s *sums) compare(attempted string) Comparison {
	algorithm, encoded, _ := strings.Cut(attempted, ":")
	switch sum := s.in(algorithm); {
	case sum == nil:
		return Incomparable
	case strings.HasPrefix(encoded, hex.EncodeToString(sum)):
		return Equal
	}
	return Different
}

// in returns what is kept of the sum in an algorithm, or nil if that is unknown.
func (s *sums) in(algorithm string) []byte {
	switch algorithm {
	case "sha256":
		return s.sha256[:]
	case "sha384":
		return s.sha384[:]
	case "sha512":
		return s.sha512[:]
	}
	return nil
}

// Same reports whether both exist and stand for the same values.
func (d *Digest) Same(other *Digest) bool {
	return d != nil && other != nil && d.sha256 == other.sha256
}

// String keeps the digest out of logs.
func (*Digest) String() string { return "(digest)" }
