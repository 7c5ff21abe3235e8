package charts

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/opencontainers/go-digest"
)

const (
	// maxUnused is how long the cache keeps a file that no run reads.
	maxUnused = 30 * 24 * time.Hour
	// recordFormat must be raised when a record changes, or what readIndex makes of an index. Older records are then not found.
	recordFormat = 1
)

// cache is a folder that keeps downloads for later runs: charts under their digests, and a record of each download.
// The caller takes from here only what the server has just named by its digest, or confirmed.
// A file that cannot be read or written is one that is not kept, so no method fails.
type cache string

const noCache cache = ""

// record is what a download has brought: an index, or the digest of a chart.
type record struct {
	Validator validator
	Index     index
	Chart     digest.Digest
}

// cache returns the Finder's cache. The first call removes the files that have been unused for too long.
func (f *Finder) cache() cache {
	if f.CacheDir == "" {
		return noCache
	}
	c := cache(filepath.Join(f.CacheDir, "charts"))
	f.pruned.Do(c.prune)
	return c
}

// chart returns the chart that a download has brought, and its validator. The last result is false if none is kept.
func (c cache) chart(key download) (Archive, validator, bool) {
	kept := c.record(key)
	if kept.Chart == "" {
		return Archive{}, validator{}, false
	}
	chart := newArchive(c.read(kept.Chart.Encoded() + ".tgz"))
	if chart.Digest != kept.Chart {
		return Archive{}, validator{}, false
	}
	return chart, kept.Validator, true
}

// keepChart keeps an archive only if it is a chart. Any other artifact may hold Secrets.
func (c cache) keepChart(key download, chart Archive, v validator) {
	if c != noCache && chartFileIn(chart.Data) != nil {
		c.write(chart.Digest.Encoded()+".tgz", chart.Data)
		c.keepRecord(key, record{Validator: v, Chart: chart.Digest})
	}
}

// record returns the record of a download, which is zero if none is kept.
func (c cache) record(key download) (kept record) {
	name, seal, err := sealOf(key)
	if err != nil {
		return record{}
	}
	encoded, err := seal.Open(nil, nil, c.read(name), nil)
	if err == nil {
		err = gob.NewDecoder(bytes.NewReader(encoded)).Decode(&kept)
	}
	if err != nil {
		return record{}
	}
	return kept
}

func (c cache) keepRecord(key download, kept record) {
	name, seal, err := sealOf(key)
	if c == noCache || err != nil {
		return
	}
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(kept); err == nil {
		c.write(name, seal.Seal(nil, nil, encoded.Bytes(), nil))
	}
}

// sealOf derives the name and the cipher of a download's record from its address and login.
// Records are encrypted because the URLs in an index may hold tokens. The cipher also detects a damaged record.
func sealOf(key download) (name string, seal cipher.AEAD, err error) {
	secret := sha256.Sum256(fmt.Appendf(nil, "%d %#v", recordFormat, key))
	block, err := aes.NewCipher(secret[:])
	if err != nil {
		return "", nil, err
	}
	seal, err = cipher.NewGCMWithRandomNonce(block)
	return digest.FromBytes(secret[:]).Encoded() + ".record", seal, err
}

// read returns a file, which the caller must verify, and marks it as used.
func (c cache) read(name string) []byte {
	if c == noCache {
		return nil
	}
	path := filepath.Join(string(c), name)
	data, _ := os.ReadFile(path) //nolint:gosec // the name is a hash
	_ = os.Chtimes(path, time.Time{}, time.Now())
	return data
}

// write replaces a file in one step, so that a concurrent run sees all of it or nothing. Only its owner may read it.
func (c cache) write(name string, data []byte) {
	if err := os.MkdirAll(string(c), 0o700); err != nil {
		return
	}
	file, err := os.CreateTemp(string(c), "*.tmp")
	if err != nil {
		return
	}
	defer os.Remove(file.Name())
	_, err = file.Write(data)
	if err := errors.Join(err, file.Close()); err == nil {
		_ = os.Rename(file.Name(), filepath.Join(string(c), name))
	}
}

func (c cache) prune() {
	files, _ := os.ReadDir(string(c))
	for _, file := range files {
		info, err := file.Info()
		if err == nil && time.Since(info.ModTime()) > maxUnused {
			_ = os.Remove(filepath.Join(string(c), file.Name()))
		}
	}
}
