package charts

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"io/fs"
	"strings"

	"helm.sh/helm/v4/pkg/chart/loader/archive"

	"github.com/values-watcher/values-watcher/internal/flux/gitops"
)

// maxUnpacked bounds what we read of the archive of a whole source.
const maxUnpacked = 400 << 20

// pack makes an archive of some files, with a prefix before each name. The same files give the same bytes.
func pack(prefix string, files []*archive.BufferedFile) (Archive, error) {
	var packed bytes.Buffer
	zipped, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed) // it fails only for an unknown level
	entries := tar.NewWriter(zipped)
	for _, file := range files {
		if err := entries.WriteHeader(&tar.Header{Name: prefix + file.Name, Size: int64(len(file.Data)), Mode: 0o600}); err != nil {
			return Archive{}, err
		}
		if _, err := entries.Write(file.Data); err != nil {
			return Archive{}, err
		}
	}
	if err := errors.Join(entries.Close(), zipped.Close()); err != nil {
		return Archive{}, err
	}
	return newArchive(packed.Bytes()), nil
}

// eachFile calls a function for the regular files of an archive, until that returns an error.
func eachFile(data []byte, limit int64, visit func(name string, content io.Reader) error) error {
	unzipped, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return err
	}
	limited := &io.LimitedReader{R: unzipped, N: limit}
	entries := tar.NewReader(limited)
	for err == nil {
		var header *tar.Header
		header, err = entries.Next()
		if err == nil && header.Typeflag == tar.TypeReg {
			err = visit(header.Name, entries)
		}
	}
	if limited.N == 0 {
		return tooLarge(limit)
	} else if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// chartFileIn returns the Chart.yaml of a packaged chart, or nil if an archive has none.
func chartFileIn(data []byte) (found []byte) {
	_ = eachFile(data, archive.MaxDecompressedChartSize, func(name string, content io.Reader) error {
		if _, within, _ := strings.Cut(name, "/"); within != chartFile {
			return nil
		}
		found, _ = io.ReadAll(io.LimitReader(content, archive.MaxDecompressedFileSize))
		return io.EOF
	})
	return found
}

// unpack returns the files of a source that source-controller has fetched. They stay compressed, in a zip file, which can be read by name.
func (f *Finder) unpack(ctx context.Context, a *gitops.Artifact) (fs.FS, error) {
	whole, err := f.artifact(ctx, a, maxIndex, noCache) // a whole source may hold Secrets
	if err != nil {
		return nil, err
	}
	return f.unpacked.Try(whole.Digest, func() (fs.FS, error) {
		var zipped bytes.Buffer
		entries := zip.NewWriter(&zipped)
		err := eachFile(whole.Data, maxUnpacked, func(name string, content io.Reader) error {
			entry, err := entries.Create(inSource(name))
			if err == nil {
				_, err = io.Copy(entry, content)
			}
			return err
		})
		if err := errors.Join(err, entries.Close()); err != nil {
			return nil, err
		}
		return zip.NewReader(bytes.NewReader(zipped.Bytes()), int64(zipped.Len()))
	})
}
