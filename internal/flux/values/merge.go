// Package values computes the digest that helm-controller would record for a
// release's values. It calls Flux's own merge, whose quirks must be matched
// exactly, and guards it against input that would exhaust memory.
package values

import (
	"context"
	"fmt"

	"github.com/fluxcd/pkg/apis/meta"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
)

// Fault is why there is no Digest.
type Fault uint8

// The faults.
const (
	NoFault  Fault = iota
	Missing        // a required source or key is absent
	Invalid        // the values do not merge
	TooLarge       // past a limit
)

// Cause tells a kind of Invalid that is handled apart from the others.
type Cause uint8

// The causes.
const (
	OtherCause Cause = iota
	// Encrypted is a SOPS file that was applied without decryption. Flux may well accept it, so it must not be asked to try.
	Encrypted
)

// Result is the desired Digest, or the reason that there is none.
type Result struct {
	Desired *Digest
	Fault   Fault
	Cause   Cause
	// Message names the object, the key and the cause, and never the content.
	Message string
	// Excess is the part of Message that says which limit is passed, for TooLarge.
	Excess string
	// LiteralAdvice is the end of Message that advises literal: true, or "".
	LiteralAdvice string
	// EncryptedKeys names the keys that are SOPS files. It stays set where Flux has deployed them, and they are no fault.
	EncryptedKeys string

	// asIs is the digest of values that merge, but are Encrypted.
	asIs *Digest
}

// Compute merges the release's values from a complete view of its uses. It
// gives up with TooLarge rather than take on more than limit bytes, or
// values that would take more than some 25 times that to merge.
func Compute(rel *release.Release, view source.View, limit int) Result {
	return computeAs(current, rel, view, limit)
}

func computeAs(as variant, rel *release.Release, view source.View, limit int) (result Result) {
	view = view[:len(rel.ValuesFrom)]
	defer survive(&result, rel, view)
	merged, result := mergeWithin(as, rel, view, limit)
	if result.Fault != NoFault {
		return result
	}
	desired, err := digestOf(merged, as.unsorted)
	if err != nil {
		return invalid(err, rel.ValuesFrom, view)
	}
	if result.EncryptedKeys != "" {
		return encrypted(result.EncryptedKeys, desired)
	}
	return Result{Desired: desired}
}

// mergeWithin returns the merged values, or the fault. The view holds the entries of valuesFrom alone.
func mergeWithin(as variant, rel *release.Release, view source.View, limit int) (merged map[string]any, result Result) {
	defer survive(&result, rel, view)
	for i := range view {
		if message := MissingMessage(rel.ValuesFrom[i], view[i]); message != "" {
			return nil, Result{Fault: Missing, Message: message}
		}
	}
	view, _ = view.Pinned()
	if cause := overLimit(rel, view, limit); cause != "" {
		return nil, tooLarge(cause)
	}
	keys := encryptedKeys(rel, view)
	merged, err := as.merge(rel, view)
	if err != nil && keys != "" {
		return nil, encrypted(keys, nil)
	} else if err != nil {
		return nil, invalid(err, rel.ValuesFrom, view)
	}
	if deeperThan(merged, maxDepth) {
		return nil, tooLarge(fmt.Sprintf("the values of %s nest more than %d levels deep", names(view), maxDepth))
	}
	return merged, Result{EncryptedKeys: keys}
}

// survive is deferred, so that one release's input cannot end the process.
func survive(result *Result, rel *release.Release, view source.View) {
	if panicked := recover(); panicked != nil {
		*result = invalid(nil, rel.ValuesFrom, view)
	}
}

func tooLarge(cause string) Result {
	return Result{Fault: TooLarge, Excess: cause, Message: cause + ": the values are not compared with Flux's, so every edit of a referenced key triggers"}
}

// MissingMessage describes a required key that is absent, and is "" otherwise.
func MissingMessage(ref meta.ValuesReference, r source.Reading) string {
	switch {
	case ref.Optional:
		return ""
	case r.Last.Presence == source.ObjectMissing:
		return fmt.Sprintf("%s is missing: the %s does not exist", r.Use, r.Kind)
	case r.Last.Presence == source.KeyMissing && r.Last.Hint != "":
		return fmt.Sprintf("%s is missing: %s", r.Use, r.Last.Hint)
	case r.Last.Presence == source.KeyMissing:
		return fmt.Sprintf("%s is missing: the %s has no such key", r.Use, r.Kind)
	}
	return ""
}

// viewClient answers the merge's reads from a view. The merge calls nothing but Get.
type viewClient struct {
	client.Client
	view source.View
}

func (c viewClient) Get(_ context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	var kind string
	var put func(key, content string)
	switch obj := into.(type) {
	case *corev1.Secret:
		obj.Data = map[string][]byte{}
		kind, put = source.Secret, func(key, content string) { obj.Data[key] = []byte(content) }
	case *corev1.ConfigMap:
		obj.Data = map[string]string{}
		kind, put = source.ConfigMap, func(key, content string) { obj.Data[key] = content }
	default:
		return fmt.Errorf("unexpected read of a %T", into)
	}
	for _, r := range c.view {
		switch {
		case r.Kind != kind || r.Name != key.Name:
		case r.Last.Presence == source.ObjectMissing:
			return apierrors.NewNotFound(corev1.Resource(kind), key.Name)
		case r.Last.Presence == source.Found:
			put(r.Key, r.Last.Content.Reveal())
		}
	}
	return nil
}
