package objects

import (
	"fmt"
	"slices"
	"strings"

	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// Image is a field named image, in a container or in a custom resource that an operator makes pods of.
type Image struct {
	In *Object
	values.Located
	// container tells whose image it is, by keys and a name that stay when a list is reordered.
	container string
}

// Reference returns the text of the field.
func (i *Image) Reference() string { return i.Node.(string) }

// repository returns the reference without its tag and digest.
func (i *Image) repository() string {
	name, _, _ := strings.Cut(i.Reference(), "@")
	colon := strings.LastIndex(name, ":")
	if colon > strings.LastIndex(name, "/") {
		return name[:colon]
	}
	return name
}

// ImageChange has a nil From for an image that is new to the release, and a nil To for one that it no longer has.
type ImageChange struct{ From, To *Image }

// ImageChanges lists the images that some changes replace. An image is the successor of that in the same container, or else of one
// from the same repository. One that a container gains or loses, and that the release has before and after, is no change.
func ImageChanges(changes []Pair, before, after []*Object) (found []ImageChange) {
	var gone, come []*Image
	for _, c := range changes {
		old := imagesOf(c.Before)
		for _, next := range imagesOf(c.After) {
			was := take(&old, func(i *Image) bool { return i.container == next.container })
			if was == nil {
				come = append(come, next)
			} else if was.Reference() != next.Reference() {
				found = append(found, ImageChange{was, next})
			}
		}
		gone = append(gone, old...)
	}
	gone = notIn(gone, after)
	for _, next := range notIn(come, before) {
		found = append(found, ImageChange{take(&gone, func(i *Image) bool { return i.repository() == next.repository() }), next})
	}
	for _, was := range gone {
		found = append(found, ImageChange{From: was})
	}
	return found
}

// take removes the first image that fits from a list, and returns it or nil.
func take(images *[]*Image, fits func(*Image) bool) *Image {
	i := slices.IndexFunc(*images, fits)
	if i < 0 {
		return nil
	}
	taken := (*images)[i]
	*images = slices.Delete(*images, i, i+1)
	return taken
}

// notIn returns the first of each of some images that no object has.
func notIn(images []*Image, all []*Object) (rest []*Image) {
	if len(images) == 0 {
		return nil
	}
	seen := map[string]bool{}
	for _, image := range imagesOf(all...) {
		seen[image.Reference()] = true
	}
	for _, image := range images {
		if !seen[image.Reference()] {
			rest, seen[image.Reference()] = append(rest, image), true
		}
	}
	return rest
}

// imagesOf returns the images in the specs of some objects, of which any may be nil.
func imagesOf(all ...*Object) (images []*Image) {
	isLabels := func(step any) bool { return step == "labels" || step == "annotations" || step == "matchLabels" }
	for _, o := range all {
		if o == nil || o.isDefinition() {
			continue
		}
		values.EachLeaf(map[string]any{"spec": o.field("spec")}, func(steps []any, leaf any) {
			reference, _ := leaf.(string)
			last := len(steps) - 1
			if steps[last] != "image" || reference == "" || slices.ContainsFunc(steps, isLabels) {
				return
			}
			name, _ := values.At(o.Object, slices.Concat(steps[:last], []any{"name"}))
			images = append(images, &Image{o, values.Located{Steps: steps, Node: reference}, fmt.Sprint(values.SpellKeys(steps), " ", name)})
		})
	}
	return images
}
