package values

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/fluxcd/pkg/apis/meta"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
)

// marker stands for a password: no message may hold it.
const marker = "hunter2marker"

// from is one valuesFrom entry with what a read of it found.
type from struct {
	ref  meta.ValuesReference
	last source.KeyContent
}

// file is a key that holds a values file.
func file(content string) from {
	return from{last: source.KeyContent{Presence: source.Found, Content: source.NewContent(content)}}
}

// at is a key that is set at a targetPath.
func at(path, content string) from {
	f := file(content)
	f.ref.TargetPath = path
	return f
}

func lacking(presence source.Presence) from { return from{last: source.KeyContent{Presence: presence}} }

func (f from) optional() from { f.ref.Optional = true; return f }

func (f from) literal() from { f.ref.Literal = true; return f }

func (f from) in(kind, name, key string) from {
	f.ref.Kind, f.ref.Name, f.ref.ValuesKey = kind, name, key
	return f
}

// setUp makes a release and its view. Sources without a name are the Secrets s1, s2 and so on.
func setUp(inline string, sources ...from) (*release.Release, source.View) {
	rel := &release.Release{Key: release.Key{Namespace: "apps", Name: "web"}, Inline: []byte(inline)}
	var view source.View
	for i, f := range sources {
		if f.ref.Name == "" {
			f = f.in(source.Secret, fmt.Sprint("s", i+1), "")
		}
		rel.ValuesFrom = append(rel.ValuesFrom, f.ref)
		view = append(view, source.Reading{Last: f.last})
	}
	for i, use := range rel.Uses() {
		view[i].Use = use
	}
	return rel, view
}

func compute(inline string, sources ...from) Result {
	rel, view := setUp(inline, sources...)
	return Compute(rel, view, Limit)
}

// digest is what Flux records for values that it encodes as this YAML.
func digest(encoded string) string { return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(encoded))) }

// fill repeats a piece as often as fits in size bytes, with a serial number for each @.
func fill(size int, piece string) string {
	var b strings.Builder
	for n := 0; ; n++ {
		next := strings.ReplaceAll(piece, "@", fmt.Sprint(n))
		if b.Len()+len(next) > size {
			return b.String()
		}
		b.WriteString(next)
	}
}

// service is a stretch of ordinary values, indented to stand under a key.
const service = `  service-@:
    # Raise this before the sale.
    replicaCount: 2
    image:
      repository: registry.example/shop/service-@
      tag: "1.24.3"
      pullPolicy: IfNotPresent
    resources:
      limits:
        memory: 256Mi
    env:
      - name: DATABASE_HOST
        value: postgres-@.databases.svc.cluster.local
`

// ordinary is a values file of nearly size bytes.
func ordinary(name string, size int) string {
	return name + ":\n" + fill(size-len(name)-2, service)
}
