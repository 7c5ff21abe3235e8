package helm

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/values-watcher/values-watcher/internal/command/render/objects"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// findRefusals looks for what the API server would refuse. A dry run would tell more, but needs the right to write.
func (c *comparison) findRefusals() {
	var refusals, unknown []string
	for _, next := range c.after.all {
		old := c.previous(next)
		if !c.applies(next) || c.accepted(old) && reflect.DeepEqual(old.Object, next.Object) {
			continue
		}
		whys := slices.Concat(c.newFaults(old, next), c.unserved(old, next), c.immutable(old, next))
		if len(whys) > 0 {
			refusals = append(refusals, c.called(next)+": "+strings.Join(whys, ", "))
		}
		unknown = append(unknown, c.unknownFields(next)...)
	}
	if len(refusals) > 0 {
		c.Invalid = "the API server would refuse " + text.List(refusals)
	} else if len(unknown) > 0 {
		c.Invalid = unknownFieldsMessage(unknown)
	}
}

// applies reports whether the action sends an object to the API server.
func (c *comparison) applies(o *objects.Object) bool {
	return !o.IsHook() || slices.ContainsFunc(o.Hooks(), c.runsNow)
}

// previous returns what an object was before the change, or nil.
func (c *comparison) previous(next *objects.Object) *objects.Object {
	if c.before == nil || c.reinstall {
		return nil
	}
	return c.before.twin(next, c.after.Namespace)
}

func (c *comparison) called(o *objects.Object) string {
	kind, name := nameOf(o, c.after, c.before)
	return kind + "/" + name
}

// accepted reports whether the API server has taken an object as it was. A fault that we find in that is none.
func (c *comparison) accepted(old *objects.Object) bool { return old != nil && !c.Unsettled }

func (c *comparison) newFaults(old, next *objects.Object) []string {
	faults := next.Faults()
	if len(faults) > 0 && c.accepted(old) {
		had := old.Faults()
		faults = slices.DeleteFunc(faults, func(fault string) bool { return slices.Contains(had, fault) })
	}
	return faults
}

// unserved refuses a version that Kubernetes has dropped. Any other kind may be brought by another release of the same change.
func (c *comparison) unserved(old, next *objects.Object) []string {
	api := next.GetAPIVersion() + "/" + next.GetKind()
	switch {
	case c.Cluster.APIs == nil || slices.Contains(c.Cluster.APIs, api):
	case c.accepted(old) && old.GetAPIVersion() == next.GetAPIVersion():
	case next.BuiltIn():
		return []string{"the cluster does not serve " + api}
	case !c.after.defines(next):
		c.note(c.called(next) + ": the cluster does not serve its kind, so Helm fails unless that is installed first")
	}
	return nil
}

// defines reports whether the chart may bring the CustomResourceDefinition of an object.
func (o *outcome) defines(object *objects.Object) bool {
	group := object.GroupVersionKind().Group
	for _, crd := range o.crds {
		if strings.Contains(string(crd.File.Data), group) {
			return true
		}
	}
	return slices.ContainsFunc(o.all, func(crd *objects.Object) bool {
		return crd.GetKind() == "CustomResourceDefinition" && strings.HasSuffix(crd.GetName(), "."+group)
	})
}

// immutable returns the refusals of an update. Helm replaces a hook, so that has none.
func (c *comparison) immutable(old, next *objects.Object) (whys []string) {
	if old == nil || next.IsHook() {
		return nil
	}
	fields := objects.Immutable(old, next)
	if len(fields) == 0 || c.randomlyNamed(next) {
		return nil
	}
	if c.Unsettled { // the change may be the revert of one that was refused
		deployed := c.deployed[next.ID(c.after.Namespace)]
		switch {
		case c.deployed == nil:
			c.note(c.called(next) + ", whose " + text.List(fields) + " cannot be changed: what is deployed is not known")
			return nil
		case deployed == nil:
			return nil
		}
		sinceDeployed := objects.Immutable(deployed, next)
		fields = slices.DeleteFunc(fields, func(field string) bool { return !slices.Contains(sinceDeployed, field) })
	}
	for _, field := range fields {
		whys = append(whys, field+" is immutable")
	}
	return whys
}

// randomlyNamed reports whether an object gets another name with each upgrade, so that it is never updated.
func (c *comparison) randomlyNamed(o *objects.Object) bool {
	again := c.after.again()
	return again.failure == nil && again.twin(o, c.after.Namespace) == nil
}

// standing returns the objects before the change as the cluster has them. One that the API server has refused is still as it was deployed.
func (c *comparison) standing() objects.Set {
	set := maps.Clone(c.before.set)
	for id, deployed := range c.deployed {
		old := set[id]
		if old != nil && len(old.Faults())+len(objects.Immutable(deployed, old)) > 0 {
			set[id] = deployed
		}
	}
	return set
}
