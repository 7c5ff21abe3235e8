package preview

import (
	"time"

	"github.com/values-watcher/values-watcher/internal/flux/text"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// StoredRevision is a revision as Helm stores it.
type StoredRevision struct {
	Number       int
	At           time.Time
	ChartVersion string
	Status       string
	// RolledBackTo is the revision that it is a rollback to, or 0.
	RolledBackTo int
	Values       *values.Tree
}

// History is what each of a release's revisions has changed, oldest first.
type History struct {
	Namespace  string           `json:"namespace"`
	Name       string           `json:"name"`
	Revisions  []RevisionReport `json:"revisions"`
	NotChecked []string         `json:"notChecked"`
}

// RevisionReport is one install, upgrade or rollback.
type RevisionReport struct {
	Revision     int       `json:"revision"`
	Time         time.Time `json:"time"`
	ChartVersion string    `json:"chartVersion"`
	// Status is Helm's, such as deployed, superseded or failed.
	Status       string `json:"status"`
	RolledBackTo int    `json:"rolledBackTo"`
	// ComparedWith is the revision that Changes starts from: 0 for the first install, and -1 if Helm has kept no earlier one.
	ComparedWith int          `json:"comparedWith"`
	Changes      []PathReport `json:"changes"`
}

// HistoryOf compares each revision with the one before. The release's present sources tell which paths to mask.
func HistoryOf(now Side, stored []StoredRevision, notChecked []string, showSecrets bool) History {
	rel := now.Object.Release()
	h := History{Namespace: rel.Key.Namespace, Name: rel.Key.Name, Revisions: []RevisionReport{}, NotChecked: append([]string{}, notChecked...)}
	present := now.trace(new(values.Tracer), now.Sources, values.Current)
	last, listed, more := StoredRevision{Values: values.Stored(nil)}, new(listing), 0
	for _, s := range stored {
		r := RevisionReport{
			Revision: s.Number, Time: s.At.UTC().Truncate(time.Second), ChartVersion: text.Line(s.ChartVersion), Status: text.Line(s.Status),
			RolledBackTo: s.RolledBackTo, ComparedWith: -1, Changes: []PathReport{},
		}
		if last.Number > 0 || s.Number == 1 {
			changes := changesOf(values.Changes(last.Values, s.Values, showSecrets, present))
			r.ComparedWith, r.Changes = last.Number, fitting(listed, changes, PathReport.size)
			more += len(changes) - len(r.Changes)
		}
		h.Revisions, last = append(h.Revisions, r), s
	}
	h.NotChecked = noteMore(h.NotChecked, more, rel.Key)
	return h
}
