package hold

import (
	"fmt"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// halted holds the changes of a group while one of its members has failed with its current values.
type halted struct{}

func (halted) check(t *Trigger) *Wait {
	id, group, member := t.staged()
	if group == nil || member.Broken { // a failed member gets its next change at once
		return nil
	}
	failed, halted := group.Halt()
	if !halted {
		return nil
	}
	return &Wait{
		For: fmt.Sprintf("%s, which has failed and halts the rollout %s", text.Name(failed.String()), id),
		On:  Object{release.Kind, failed}, InGroup: true,
	}
}
