package main

import (
	"encoding/json"
	"regexp"
	"slices"
)

// report is the part of diff's JSON that shows whether it has rendered.
type report struct {
	Releases []struct {
		Name, Effect, Message string
		Objects               []struct{}
		NotChecked            []string
	}
}

// harmlessNote matches the notes that a whole rendering can have: a list was cut, or only a cluster can name some APIs or schemas.
var harmlessNote = regexp.MustCompile(`too many to list|which of these APIs|has no CRD for it`)

// checkReport fails unless each release was rendered and has a changed object, so that no shortcut is timed.
// It returns the harmless notes of the first release.
func (s *stage) checkReport(diff command, output []byte) []string {
	var r report
	s.must(json.Unmarshal(output, &r))
	if len(r.Releases) != diff.releases {
		s.Fatalf("the report has %d releases, want %d:\n%.2000s", len(r.Releases), diff.releases, output)
	}
	for _, release := range r.Releases {
		skippedWork := slices.ContainsFunc(release.NotChecked, func(note string) bool { return !harmlessNote.MatchString(note) })
		if release.Effect != "upgrade" || len(release.Objects) == 0 || skippedWork {
			s.Fatalf("%s is not a rendered upgrade: its effect is %s (%s), %d objects change, and not checked is %q",
				release.Name, release.Effect, release.Message, len(release.Objects), release.NotChecked)
		}
	}
	return r.Releases[0].NotChecked
}
