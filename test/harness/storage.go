package harness

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
)

// StoreRevision writes a record into Helm's storage, as Helm does. The stand-in keeps its own in memory.
func (w *World) StoreRevision(name string, number int, record string) {
	w.T.Helper()
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	_, _ = zipper.Write([]byte(record))
	w.Must(zipper.Close())
	id := fmt.Sprintf("Secret/sh.helm.release.v1.%s.v%d", name, number)
	w.Source(id, "release", base64.StdEncoding.EncodeToString(zipped.Bytes()))
	w.PatchSource(id, fmt.Sprintf("metadata: {labels: {owner: helm, name: %s}}", name))
}
