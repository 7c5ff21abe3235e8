package text

import (
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/duration"
)

// MaxMessage is how much of another program's message is shown, in bytes.
const MaxMessage = 1000

// OutOfReach is a reason for not seeing something that no right and no second try would change.
type OutOfReach string

func (o OutOfReach) Error() string { return string(o) }

// WhyUnread puts the error of a read into words.
func WhyUnread(err error) string {
	if reason, known := errors.AsType[OutOfReach](err); known {
		return string(reason)
	} else if apierrors.IsForbidden(err) {
		return "you may not read it (forbidden)"
	}
	return "the read failed: " + Shorten(fmt.Sprint(err), MaxMessage)
}

// Age says how long ago a time was, as kubectl does. Clocks differ, so the future is "0s".
func Age(then, now time.Time) string { return duration.HumanDuration(max(now.Sub(then), 0)) }
