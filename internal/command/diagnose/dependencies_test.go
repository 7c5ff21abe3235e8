package diagnose

import (
	"fmt"
	"strings"
	"testing"
)

func dependsOn(names ...string) string {
	return `spec: {dependsOn: [{name: ` + strings.Join(names, `}, {name: `) + `}]}`
}

// waiter is a release that waits for the first of its dependencies.
func waiter(others map[string]scene, names ...string) scene {
	return scene{patches: list(dependsOn(names...)), conditions: notReady("DependencyNotReady", "dependency 'apps/"+names[0]+"' is not ready"), others: others}
}

func TestItFollowsDependsOnToTheRoot(t *testing.T) {
	type releases = map[string]scene
	const later = `metadata: {generation: 3}`
	broken, busy := scene{conditions: stalled("hunter2")}, scene{conditions: upgrading()}
	forLong := func(s scene) scene {
		s.conditions[1] = old(s.conditions[1])
		return s
	}
	long := releases{"d20": broken}
	for i := range 20 {
		long[fmt.Sprint("d", i)] = waiter(nil, fmt.Sprint("d", i+1))
	}
	tell(t, map[string]story{
		"a stalled root": {
			scene: waiter(releases{"api": waiter(nil, "db"), "db": broken}, "api"), codes: "DependencyNotReady!",
			says: list("waits for apps/db, which is Stalled (RetriesExceeded)", "apps/web -> apps/api -> apps/db", "values-watcher explain db -n apps"),
		},
		"a root at work":           {scene: waiter(releases{"db": busy}, "db"), codes: "DependencyNotReady", says: list("is not Ready (Progressing)")},
		"a root in a slow rollout": {scene: forLong(waiter(releases{"db": busy}, "db")), codes: "DependencyNotReady"},
		"a root that is suspended in its rollout": {
			scene: waiter(releases{"db": {conditions: upgrading(), patches: list(later, suspended)}}, "db"), codes: "DependencyNotReady",
		},
		"a root long past its timeout": {
			scene: forLong(waiter(releases{"db": {conditions: []condition{old(upgrading()[0]), old(upgrading()[1])}}}, "db")), codes: "DependencyNotReady!",
		},
		"a root without its values": {scene: waiter(releases{"db": {conditions: notReady("ValuesError", "hunter2")}}, "db"), codes: "DependencyNotReady!"},
		"a root being deleted":      {scene: waiter(releases{"db": {patches: list(deleting, later)}}, "db"), codes: "DependencyNotReady!", says: list("being deleted")},
		"a missing root":            {scene: waiter(releases{"api": waiter(nil, "db")}, "api"), codes: "DependencyNotReady!", says: list("apps/db, which does not exist")},
		"two roots, the worse first": {
			scene: waiter(releases{"cache": busy, "db": broken}, "cache", "db"), codes: "DependencyNotReady! DependencyNotReady",
		},
		"a diamond is no cycle": {
			scene: waiter(releases{"a": waiter(nil, "db"), "b": waiter(nil, "db"), "db": busy}, "a", "b"), codes: "DependencyNotReady", never: list("cycle"),
		},
		"a cycle": {
			scene: waiter(releases{"api": waiter(nil, "web")}, "api"), codes: "DependencyNotReady!", says: list("cycle: apps/web -> apps/api -> apps/web"),
		},
		"a cycle further down": {scene: waiter(releases{"a": waiter(nil, "b"), "b": waiter(nil, "a")}, "a"), codes: "DependencyNotReady!", says: list("apps/b -> apps/a")},
		"itself":               {scene: waiter(nil, "web"), codes: "DependencyNotReady!", says: list("cycle")},
		"a long chain":         {scene: waiter(long, "d0"), codes: "DependencyNotReady!", says: list("apps/d2 -> (14 more) -> apps/d17")},
		"Ready for an older generation": {
			scene: waiter(releases{"db": {patches: list(later)}}, "db"), codes: "DependencyNotReady", says: list("Ready for an older generation (2, now 3)"),
		},
		"the same, and suspended": {
			scene: waiter(releases{"db": {patches: list(later, suspended)}}, "db"), codes: "DependencyNotReady!", says: list("is suspended and shows Ready for an older"),
		},
		"Ready a moment ago": {scene: forLong(waiter(releases{"db": {}}, "db")), codes: "DependencyNotReady", says: list("Ready already", request)},
		"Ready long ago": {
			scene: forLong(waiter(releases{"db": {conditions: []condition{old(is("Ready", "True", "", ""))}}}, "db")), codes: "DependencyNotReady!",
		},
		"the named one is Ready, another is not": {
			scene: waiter(releases{"db": {}, "cache": busy}, "db", "cache"), codes: "DependencyNotReady DependencyNotReady", says: list("names apps/db, which is Ready already"),
		},
		"a readyExpr": {
			scene: scene{patches: list(`spec: {dependsOn: [{name: db, readyExpr: "false"}]}`), conditions: notReady("DependencyNotReady", ""), others: releases{"db": {}}},
			codes: "DependencyNotReady", says: list("may not satisfy readyExpr", "not evaluated"), never: list("stale"),
		},
		"a namespace that the user may not read": {
			scene: scene{patches: list(`spec: {dependsOn: [{name: db, namespace: private}]}`), conditions: notReady("DependencyNotReady", "")},
			codes: "DependencyNotReady", says: list("the dependency private/db: you may not read it"), never: list("does not exist"),
		},
		"a healthy release with nothing to apply": {scene: scene{patches: list(dependsOn("db")), others: releases{"db": broken}}},
		"new values that will have to wait": {
			scene: scene{patches: list(dependsOn("db")), others: releases{"db": broken}, data: edited},
			codes: "DependencyNotReady! ValuesNotApplied", says: list("will have to wait for apps/db", "until every dependency is Ready"),
		},
		"new values that wait already": {
			scene: scene{patches: list(dependsOn("db")), conditions: notReady("DependencyNotReady", ""), others: releases{"db": busy}, data: edited},
			codes: "DependencyNotReady ValuesNotApplied", says: list("once its dependencies are Ready"),
		},
		"new values on a stalled release do not follow the dependency": {
			scene: scene{patches: list(dependsOn("db")), conditions: stalled("x"), others: releases{"db": busy}, data: edited},
			codes: "ValuesNotApplied! DependencyNotReady", says: list("never will"),
		},
	})
}
