package release

import (
	"errors"
	"slices"
)

// Trigger is how hard we may push a release. It serves as a flag's value too.
type Trigger uint8

// The values of the trigger annotation. Zero is "not set".
const (
	TriggerAuto Trigger = iota + 1
	TriggerRequest
	TriggerForce
)

var triggers = []string{TriggerAuto: "auto", TriggerRequest: "request", TriggerForce: "force"}

func (t Trigger) String() string { return triggers[max(t, TriggerAuto)] }

// Set reads a name, in any letter case.
func (t *Trigger) Set(name string) error {
	i := slices.Index(triggers, fold(name))
	if i < 1 {
		return errors.New("it must be auto, request or force")
	}
	*t = Trigger(i) //nolint:gosec // one of three
	return nil
}

// Type names the flag's argument in the help.
func (Trigger) Type() string { return "mode" }
