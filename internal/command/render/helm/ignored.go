package helm

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/values-watcher/values-watcher/internal/command/preview"
	"github.com/values-watcher/values-watcher/internal/flux/text"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

var errOutOfTime = errors.New("the time for this release is up")

// findIgnored finds the keys of the change that do nothing, and the other keys that only the chart before the change has read.
func (c *comparison) findIgnored(until time.Time) {
	ignored, errSet := c.after.ignoredAmong(c.Keys, until)
	dropped, errKept := c.droppedKeys(until)
	c.Ignored = slices.Concat(ignored, dropped)
	if err := cmp.Or(errSet, errKept); err != nil {
		c.note("whether the chart ignores further keys: " + err.Error())
	}
}

func (c *comparison) droppedKeys(until time.Time) (dropped []preview.IgnoredKey, err error) {
	if c.before == nil || len(c.before.files) == 0 {
		return nil, nil
	}
	has := func(ignored []preview.IgnoredKey, path string) bool {
		return slices.ContainsFunc(ignored, func(i preview.IgnoredKey) bool { return i.Path == path })
	}
	now, errNow := c.after.ignoredAmong(c.KeptKeys, until)
	suspects := slices.DeleteFunc(slices.Clone(c.KeptKeys), func(key values.SetPath) bool { return !has(now, text.Spell(key.Path, "")) })
	before, err := c.before.ignoredAmong(suspects, until)
	if err != nil {
		return nil, err
	}
	for _, key := range now {
		if !has(before, key.Path) {
			key.WasRead = true
			dropped = append(dropped, key)
		}
	}
	return dropped, errNow
}

// ignoredAmong tries some keys out. Only the templates' text is compared, so a key that reaches a hook or the notes works.
func (o *outcome) ignoredAmong(keys []values.SetPath, until time.Time) ([]preview.IgnoredKey, error) {
	if len(keys) == 0 || len(o.files) == 0 {
		return nil, nil
	}
	probe := o.action
	probe.SkipSchema = true
	return o.chart.keys().Ignored(o.Values.All, o.ofTemplates().text(), keys, func(tried map[string]any) (string, error) {
		if time.Now().After(until) {
			return "", errOutOfTime
		}
		probe.Values = values.ChartValues{All: tried}
		return probe.templates().text(), nil
	})
}
