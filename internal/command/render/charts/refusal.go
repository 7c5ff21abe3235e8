package charts

import (
	"errors"
	"fmt"
)

// Refusal is a reason for which Flux would get no chart either, whatever the values are. Any other error leaves that open.
// Two refusals are equal if they have the same cause.
type Refusal struct {
	why string
	// at tells one server's refusal from another's. It may hold a password, and is never shown.
	at string
}

// Refuse returns the Refusal of a chart for what it holds.
func Refuse(why string) Refusal { return Refusal{why: why} }

func (r Refusal) Error() string { return r.why }

// Doubt makes an ordinary error of a Refusal, and adds why it may not hold for Flux. It returns any other error as it is.
func Doubt(err error, why string) error {
	if _, refused := errors.AsType[Refusal](err); !refused {
		return err
	}
	return fmt.Errorf("%s, but %s", err.Error(), why)
}

// LaterCommit is the Doubt about a fault of a Provisional chart.
const LaterCommit = "the change may bring other files than the cluster has now"
