package schedule

// throttled holds a release that has used up its burst of triggers.
func throttled(t *Trigger) *Wait {
	if !t.Now.Before(t.FreeAt) {
		return nil
	}
	return &Wait{For: "the release to earn its next trigger", Until: t.FreeAt}
}

// patchRetry holds a trigger after a patch of the release has failed.
func patchRetry(t *Trigger) *Wait {
	if !t.Now.Before(t.RetryAt) {
		return nil
	}
	return &Wait{For: "another try of a patch that has failed", Recheck: t.RetryAt}
}
