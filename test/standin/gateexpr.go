package standin

// GateExpr is the readyExpr of a gate that is written by hand, and names the release itself.
const GateExpr = `!has(self.metadata.annotations) || !('valueswatcher.dev/held' in self.metadata.annotations)`
