package hold

// throttled holds a release that has used up its burst of triggers.
type throttled struct{}

func (throttled) check(t *Trigger) *Wait {
	if !t.Now.Before(t.FreeAt) {
		return nil
	}
	return &Wait{For: "the release to earn its next trigger", Until: t.FreeAt}
}
