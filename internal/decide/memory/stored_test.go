package memory

import "testing"

func TestAttemptWithoutAPassIsNotForgottenWhenAnEarlierPatchLands(t *testing.T) {
	var s Stored
	onItsWay := s
	s.NoteBypass()
	if s.Written(onItsWay); !s.Bypassed() {
		t.Error("the earlier patch has ended the warning")
	}

	trigger := s
	trigger.state.Bypassed = false
	if s.Written(trigger); s.Bypassed() {
		t.Error("a later trigger has not ended the warning")
	}
}
