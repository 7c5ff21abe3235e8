package manifest

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// SourceData is a ConfigMap or a Secret.
type SourceData struct {
	// Data is decoded. Binary is a ConfigMap's binaryData.
	Data, Binary map[string]string
	// Unchecked says why a key's content cannot be known from the input, or is "".
	Unchecked map[string]string
	Immutable bool
	// HasBareKey means that a key has no value. It may be the rest of a password with a comma, so no key may be shown.
	HasBareKey bool
}

func (o *Manifest) parseSource() (*SourceData, error) {
	var fields struct {
		Data       map[string]any `json:"data"`
		StringData map[string]any `json:"stringData"`
		BinaryData map[string]any `json:"binaryData"`
		Immutable  any            `json:"immutable"`
	}
	if err := decode(o.JSON, &fields); err != nil {
		return nil, err
	}
	src := &SourceData{Data: map[string]string{}, Binary: map[string]string{}, Unchecked: map[string]string{}, Immutable: fields.Immutable == true}
	err := src.take(o, "data", fields.Data, src.Data, o.Kind == source.Secret)
	if o.Kind == source.Secret {
		return src, cmp.Or(err, src.take(o, "stringData", fields.StringData, src.Data, false))
	} else if len(fields.StringData) > 0 {
		return nil, errors.New("a ConfigMap has no stringData; use data")
	}
	return src, cmp.Or(err, src.take(o, "binaryData", fields.BinaryData, src.Binary, true))
}

// take adds the keys of one field, over those of an earlier one.
func (src *SourceData) take(o *Manifest, field string, keys map[string]any, into map[string]string, inBase64 bool) error {
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		// A typo such as {pw:hunter2} makes a key of a password.
		if len(validation.IsConfigMapKey(key)) > 0 && o.whyUnknown(key) == "" {
			return fmt.Errorf("a key of %s has a character other than letters, digits, '-', '_' and '.'; a colon needs a space after it", field)
		}
		src.HasBareKey = src.HasBareKey || keys[key] == nil
		content, isText := keys[key].(string)
		if !isText && keys[key] != nil {
			return fmt.Errorf("%s.%s must be a string; quote it, or start it with | for several lines", field, text.Name(key))
		}
		why := o.whyUnknown(content)
		if why == "" && inBase64 {
			decoded, err := base64.StdEncoding.DecodeString(content)
			if err != nil {
				return fmt.Errorf("%s.%s is not base64; in a Secret, plain text goes under stringData", field, text.Name(key))
			}
			// Flux does not substitute in base64, but a generator can put an encrypted file there.
			content = string(decoded)
			if isEncrypted(content) {
				why = Encrypted
			}
		}
		if why == Substituted && !inBase64 && placeholdersKeepShape(content) {
			why = ""
		}
		into[key], src.Unchecked[key] = content, why
	}
	return nil
}
