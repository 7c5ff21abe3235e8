package index

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"
	"unique"

	"github.com/cespare/xxhash/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/values-watcher/values-watcher/internal/flux/kube"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// absentHMAC is the HMAC of a source that does not exist, and so has no UID.
const absentHMAC = "absent"

// maxSearch bounds the search for near matches in one read to some 20 ms.
const maxSearch = 20_000_000

// object is a ConfigMap or a Secret for the length of one read. Nil is a missing one.
type object struct {
	meta   metav1.ObjectMeta
	data   map[string]string
	binary map[string][]byte // a ConfigMap's binaryData, which valuesFrom never reads
	// writers has the last write of each key, once one has been asked for.
	writers map[string]*metav1.ManagedFieldsEntry
	// searched counts the work done for hints.
	searched int
}

func fetch(ctx context.Context, reader Reader, id source.ID) (*object, error) {
	if len(validation.IsDNS1123Subdomain(id.Name)) > 0 {
		return nil, nil // no object can have that name
	}
	key := client.ObjectKey{Namespace: id.Namespace, Name: id.Name}
	switch id.Kind {
	case source.ConfigMap:
		var cm corev1.ConfigMap
		if err := reader.Get(ctx, key, &cm); err != nil {
			return nil, unlessAbsent(err)
		}
		return &object{meta: cm.ObjectMeta, data: cm.Data, binary: cm.BinaryData}, nil
	case source.Secret:
		var secret corev1.Secret
		if err := reader.Get(ctx, key, &secret); err != nil {
			return nil, unlessAbsent(err)
		}
		data := make(map[string]string, len(secret.Data))
		for name, content := range secret.Data {
			data[name] = string(content)
		}
		return &object{meta: secret.ObjectMeta, data: data}, nil
	}
	return nil, nil
}

func unlessAbsent(err error) error {
	if kube.IsAbsent(err) {
		return nil
	}
	return err
}

func (o *object) resourceVersion() string {
	if o == nil {
		return ""
	}
	return o.meta.ResourceVersion
}

// key returns the presence and the hashes of one key. An absent key hashes to 0.
func (o *object) key(name string, role source.Role) source.KeyContent {
	if o == nil {
		return source.KeyContent{Presence: source.ObjectMissing, HMAC: absentHMAC}
	}
	salt := sha256.Sum256([]byte(o.meta.UID))
	key := source.KeyContent{Presence: source.Found, Salt: [16]byte(salt[:])}
	hash := xxhash.New()
	present := o.write(hash, name, role)
	if present {
		key.Hash = hash.Sum64()
	} else {
		key.Presence = source.KeyMissing
	}
	if role == source.Lookup {
		mac := hmac.New(sha256.New, []byte(o.meta.UID))
		o.write(mac, name, role)
		key.HMAC = hex.EncodeToString(mac.Sum(nil)[:16])
	}
	return key
}

// write writes a key, or all keys, length-prefixed, and reports whether it is there.
// HMACs of this are stored on releases: the encoding is a part of the state format.
func (o *object) write(hash io.Writer, name string, role source.Role) bool {
	if name == source.AllKeys {
		names := slices.AppendSeq(slices.Collect(maps.Keys(o.data)), maps.Keys(o.binary))
		slices.Sort(names)
		for _, name := range names {
			o.write(hash, name, role)
		}
		return true
	}
	content, found := o.data[name]
	raw, isBinary := o.binary[name]
	if isBinary && role != source.Values {
		content, found = string(raw), true
	}
	if found {
		for _, field := range []string{name, content} {
			_, _ = hash.Write(binary.BigEndian.AppendUint64(nil, uint64(len(field))))
			_, _ = io.WriteString(hash, field)
		}
	}
	return found
}

func (o *object) hint(missing string) (hint string, misplaced bool) {
	if _, ok := o.binary[missing]; ok {
		return "it is under binaryData, which Flux does not read; move it to data", true
	}
	// Comparing two names takes the product of their lengths.
	o.searched += len(o.data) * (len(missing) + 10) * (len(missing) + 10)
	if o.searched > maxSearch {
		return "", false
	}
	names := slices.Collect(maps.Keys(o.data))
	near := text.Nearest(missing, names)
	misplaced = near != ""
	if !misplaced && len(names) == 1 {
		near = names[0]
	}
	if near == "" {
		return "", false
	}
	return fmt.Sprintf("did you mean %s?", text.Name(near)), misplaced
}

// writer returns the field manager that most recently wrote a key, or failing
// that, the object.
func (o *object) writer(name string) (manager string, at time.Time) {
	if o == nil {
		return "", time.Time{}
	}
	if o.writers == nil {
		o.writers = lastWrites(o.meta.ManagedFields)
	}
	write := cmp.Or(o.writers[name], o.writers[anyField])
	if write == nil {
		return "", time.Time{}
	}
	return unique.Make(write.Manager).Value(), timeOf(write) // a few managers write all sources
}

// anyField stands for the whole object. No key can have this name.
const anyField = "/"

func lastWrites(writes []metav1.ManagedFieldsEntry) map[string]*metav1.ManagedFieldsEntry {
	last := map[string]*metav1.ManagedFieldsEntry{}
	for i := range writes {
		write := &writes[i]
		keys := source.KeysWritten(write)
		if len(keys) > 0 {
			keys = append(keys, source.AllKeys)
		}
		for _, key := range append(keys, anyField) {
			if last[key] == nil || !timeOf(write).Before(timeOf(last[key])) {
				last[key] = write
			}
		}
	}
	return last
}

func timeOf(write *metav1.ManagedFieldsEntry) time.Time {
	if write.Time == nil {
		return time.Time{}
	}
	return write.Time.Time
}
