package values

import (
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"io"
	"strings"
)

// Want is the digest that helm-controller would record for a release's values,
// in each algorithm that we know. It can be compared and not shown: it is a
// plain hash of what may be a short password.
type Want struct {
	sha256 [sha256.Size]byte
	sha384 [sha512.Size384]byte
	sha512 [sha512.Size]byte
}

// Comparison is how a Want stands to the digest that Flux last attempted.
type Comparison uint8

// Incomparable means that one of the two is missing, or the algorithm unknown.
const (
	Incomparable Comparison = iota
	Equal
	Different
)

func digestOf(merged map[string]any) (*Want, error) {
	h256, h384, h512 := sha256.New(), sha512.New384(), sha512.New()
	if len(merged) > 0 { // Flux digests empty values as no bytes at all
		if err := encode(io.MultiWriter(h256, h384, h512), merged, pieceNodes); err != nil {
			return nil, err
		}
	}
	var w Want
	h256.Sum(w.sha256[:0])
	h384.Sum(w.sha384[:0])
	h512.Sum(w.sha512[:0])
	return &w, nil
}

// Compare compares w, which may be nil, with status.lastAttemptedConfigDigest.
func (w *Want) Compare(have string) Comparison {
	if w == nil {
		return Incomparable
	}
	var sum []byte
	algorithm, encoded, _ := strings.Cut(have, ":")
	switch algorithm {
	case "sha256":
		sum = w.sha256[:]
	case "sha384":
		sum = w.sha384[:]
	case "sha512":
		sum = w.sha512[:]
	default:
		return Incomparable
	}
	if hex.EncodeToString(sum) == encoded {
		return Equal
	}
	return Different
}

// Same reports whether both exist and stand for the same values.
func (w *Want) Same(other *Want) bool { return w != nil && other != nil && w.sha256 == other.sha256 }

// String keeps the digest out of logs.
func (*Want) String() string { return "(digest)" }
