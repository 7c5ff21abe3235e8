package workload

import (
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"
	corev1 "k8s.io/api/core/v1"
	strictjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// maxTemplate is the most JSON that we take apart for one template, or for one writer's fields.
const maxTemplate = 128 << 10

// ownWriters are the field managers whose writes to a template are a part of deploying it.
var ownWriters = []string{"helm-controller", "flagger", "rollouts-controller"}

// itemKeys are the fields by which Kubernetes tells the items of a pod's lists apart. The first that an item has counts.
var itemKeys = []string{"mountPath", "devicePath", "containerPort", "topologyKey", "ip", "name"}

// Template is a pod template, by the path of each field. It keeps no value. It is nil if there is none, or it is too large.
type Template map[string]field

type field struct {
	// value is a hash, or 0 for a field that has an owner and no value.
	value uint64
	// unsuffixed is that hash without the "-primary" that Flagger adds to names.
	unsuffixed uint64
	// editor is its owner, unless that is one of ownWriters.
	editor write
}

// write is a field manager, and its last write to the object.
type write struct {
	Manager string    `json:"manager"`
	Time    time.Time `json:"time"`
}

func (w write) orLater(other write) write {
	if other.Time.After(w.Time) {
		return other
	}
	return w
}

// writer is one entry of managedFields.
type writer struct {
	write
	Fields struct {
		Spec struct {
			Template json.RawMessage `json:"f:template"`
		} `json:"f:spec"`
	} `json:"fieldsV1"`
}

// normalize goes through Kubernetes's own type, which drops unknown fields and spells quantities as the API server does.
func normalize(raw []byte) (tree any, ok bool) {
	if len(raw) > maxTemplate {
		return nil, false
	}
	if err := strictjson.Unmarshal(raw, &tree); err != nil {
		return nil, false
	}
	dropNulls(tree)
	var typed corev1.PodTemplateSpec
	encoded, _ := json.Marshal(tree) // what was decoded can be encoded
	if err := strictjson.Unmarshal(encoded, &typed); err != nil {
		return nil, false
	}
	encoded, _ = json.Marshal(typed)
	var normal any
	err := json.Unmarshal(encoded, &normal)
	return normal, err == nil
}

// dropNulls does what a patch does with them. The type would make a zero of a null in a map.
func dropNulls(value any) {
	switch v := value.(type) {
	case map[string]any:
		maps.DeleteFunc(v, func(_ string, child any) bool { return child == nil })
		for _, child := range v {
			dropNulls(child)
		}
	case []any:
		for _, item := range v {
			dropNulls(item)
		}
	}
}

func newTemplate(raw []byte, writers []writer) Template {
	tree, ok := normalize(raw)
	if !ok {
		return nil
	}
	t := Template{}
	t.addValues("", tree)

	editors := map[string]write{}
	for _, w := range writers {
		owned := w.Fields.Spec.Template
		if len(owned) > maxTemplate {
			continue
		}
		var fields map[string]any
		if err := json.Unmarshal(owned, &fields); err != nil {
			continue
		}
		eachOwned("", fields, func(path string) {
			if _, has := t[path]; !has {
				t[path] = field{}
			}
			if !slices.Contains(ownWriters, w.Manager) {
				editors[path] = editors[path].orLater(w.write)
			}
		})
	}
	for path, f := range t {
		// Some lists and maps are owned as a whole.
		for owned := range withParents(path) {
			f.editor = f.editor.orLater(editors[owned])
		}
		t[path] = f
	}
	return t
}

func (t Template) addValues(path string, value any) {
	switch v := value.(type) {
	case nil:
		return
	case map[string]any:
		for name, child := range v {
			t.addValues(fieldPath(path, name), child)
		}
		return
	case []any:
		if !slices.ContainsFunc(v, func(item any) bool { return itemPath(path, item) == "" }) {
			for _, item := range v {
				t.addValues(itemPath(path, item), item)
			}
			return
		}
	}
	encoded, _ := json.Marshal(value)
	t[path] = field{value: xxhash.Sum64(encoded), unsuffixed: xxhash.Sum64String(strings.ReplaceAll(string(encoded), primarySuffix, ""))}
}

// eachOwned calls visit with each field that a writer owns and that has none below it.
func eachOwned(path string, fields map[string]any, visit func(path string)) {
	if len(fields) == 0 && path != "" {
		visit(path)
	}
	for key, value := range fields {
		children, _ := value.(map[string]any)
		sort, name, _ := strings.Cut(key, ":")
		switch sort {
		case "f": // a field
			eachOwned(fieldPath(path, name), children, visit)
		case "k": // an item of a list, by its keys
			var item any
			if err := json.Unmarshal([]byte(name), &item); err == nil {
				eachOwned(itemPath(path, item), children, visit)
			}
		}
	}
}

// withParents yields a path, and then those above it.
func withParents(path string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for end := len(path); end > 0; end = strings.LastIndexAny(path[:end], ".[") {
			if !yield(path[:end]) {
				return
			}
		}
	}
}

func fieldPath(parent, name string) string {
	return strings.TrimPrefix(parent+"."+text.Clip(name), ".")
}

// itemPath returns "" for an item that has none of itemKeys.
func itemPath(list string, item any) string {
	fields, _ := item.(map[string]any)
	for _, key := range itemKeys {
		if id, has := fields[key]; has {
			return list + "[" + text.Clip(fmt.Sprint(id)) + "]"
		}
	}
	return ""
}

// isCopyOf reports whether this is what Flagger makes of its target's template for the primary.
func (t Template) isCopyOf(target Template) bool {
	both := Template{}
	maps.Copy(both, t)
	maps.Copy(both, target)
	for path := range both {
		onlyOneHasIt := t[path].value == 0 || target[path].value == 0
		isMark := onlyOneHasIt && (onlyRestarts(path) || strings.HasSuffix(path, ".flagger.app/scale-to-zero"))
		if t[path].unsuffixed != target[path].unsuffixed && !isMark {
			return false
		}
	}
	return len(both) > 0
}
