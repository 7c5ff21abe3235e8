package release

import (
	"fmt"
	"strings"
)

// maxSharedRollouts bounds the memory that one Namespace's annotation can take.
const maxSharedRollouts = 256

// Namespace is what a Namespace's label and annotations ask for its releases. It is never changed once shared.
type Namespace struct {
	Name     string
	Watch    *bool
	Calendar *Calendar
	// SharedRollouts names the groups that span this and each other Namespace that names them.
	SharedRollouts []string
	Problems       []BadSetting
	// Unread is why a command could not read the Namespace, which may then have any settings.
	Unread error
}

var namespaceSettings = []setting{
	watchSetting,
	windowSetting,
	freezeSetting,
	// Were the groups to fall apart, this namespace's members would not wait for a canary in another.
	{key: SharedRolloutsAnnotation, read: readSharedRollouts, careful: closeCalendar, otherwise: changesAreHeld, withholds: true},
}

// NewNamespace reads a Namespace's settings.
func NewNamespace(name string, labels, annotations map[string]string) *Namespace {
	d := readSettings(namespaceSettings, name, labels, annotations)
	for i := range d.Problems {
		d.Problems[i].Message = "on the Namespace " + name + ": " + d.Problems[i].Message
	}
	return &Namespace{Name: name, Watch: d.Watch, Calendar: d.Calendar, SharedRollouts: d.shared, Problems: d.Problems}
}

// HasSettings reports whether the Namespace matters to its releases.
func (n *Namespace) HasSettings() bool {
	readable := n.Watch != nil || n.Calendar != nil || len(n.SharedRollouts) > 0
	return readable || len(n.Problems) > 0
}

// OptsIn reports whether the releases of the Namespace need a reconcile though they have no label. Nil has no settings.
func (n *Namespace) OptsIn() bool {
	return n != nil && (valueOr(n.Watch, false) || (&Policy{Problems: n.Problems}).Unreadable(WatchLabel))
}

// NamespaceUnread returns why the settings of the release's Namespace are not known, or nil.
func (r *Release) NamespaceUnread() error {
	if r.Policy.Namespace == nil {
		return nil
	}
	return r.Policy.Namespace.Unread
}

// WatchUnknown reports whether only its Namespace, which could not be read, can tell if the release is watched.
func (r *Release) WatchUnknown() bool { return r.Policy.Watch == nil && r.NamespaceUnread() != nil }

// InNamespace returns the release under the settings of its Namespace, which may be nil.
func (r *Release) InNamespace(namespace *Namespace) *Release {
	if r.Policy.Namespace == namespace {
		return r
	}
	next := *r
	next.Policy.Namespace = namespace
	return &next
}

func readSharedRollouts(d *draft, value string) error {
	for entry := range strings.FieldsFuncSeq(value, func(r rune) bool { return strings.ContainsRune(", \t\r\n", r) }) {
		name, err := parseGroupName(entry)
		if err != nil || len(d.shared) == maxSharedRollouts {
			return fmt.Errorf("it must be a list of at most %d names of groups, separated by commas", maxSharedRollouts)
		}
		d.shared = append(d.shared, name)
	}
	return nil
}
