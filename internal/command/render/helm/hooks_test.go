package helm

import "testing"

func TestHooksMeetPostRenderersAsInFlux(t *testing.T) {
	hook := func(event, metadata string) string {
		return "{{ if .Values.hook }}\napiVersion: v1\nkind: ConfigMap\nmetadata: {annotations: {helm.sh/hook: " + event + "}, " + metadata + "}\n{{ end }}"
	}
	with := func(hooks ...string) files {
		chart := withData("x")
		for i, h := range hooks {
			chart["templates/hook"+string(rune('a'+i))+".yaml"] = h
		}
		return chart
	}
	on := func(strategy, more string) given {
		return given{values: "hook: true", spec: "{postRenderStrategy: '" + strategy + "', " + more + "}"}
	}
	var (
		namesake  = with(hook("pre-upgrade", "name: more"))
		twins     = with(hook("pre-upgrade", "name: h"), hook("pre-install", "name: h"))
		generated = with(hook("pre-upgrade", "generateName: h-"))
		plain     = with(hook("pre-upgrade", "name: h"))
		random    = "name: 'h{{ randAlpha 5 | lower }}'"
	)
	const (
		patchHook = `postRenderers: [{kustomize: {patches: [{patch: '{apiVersion: v1, kind: ConfigMap, metadata: {name: h}, data: {a: b}}'}]}}]`
		breakHook = `postRenderers: [{kustomize: {patches: [{target: {name: h}, patch: '[{"op": "remove", "path": "/no"}]'}]}}]`
		twice     = "the chart makes an object twice: ConfigMap/"
		helm3     = "as with Helm 3"
	)
	runAll(t, map[string]scenario{
		"a hook has an object's name":      {chart: namesake, after: on("", ""), want: want{invalid: twice + "more"}},
		"that, with separate":              {chart: namesake, after: on("separate", ""), want: want{objects: "added ConfigMap/more hook"}},
		"that, with nohooks":               {chart: namesake, after: on("nohooks", ""), want: want{objects: "added ConfigMap/more hook"}},
		"that, in the default namespace":   {chart: with(hook("test", "name: more, namespace: default")), after: on("", ""), want: want{invalid: twice}},
		"that, in the release's namespace": {chart: with(hook("test", "name: more, namespace: apps")), after: on("", "")},
		"that, beside a random value":      {chart: with(hook("test", "name: more, labels: {a: {{ randAlpha 3 }}}")), after: on("", ""), want: want{invalid: twice}},
		"two hooks have one name":          {chart: twins, after: on("separate", ""), want: want{invalid: twice + "h"}},
		"two, with nohooks":                {chart: twins, after: on("nohooks", "")},
		"two have random names":            {chart: with(hook("test", random), hook("test", random)), after: on("", "")},
		"a generateName":                   {chart: generated, after: on("", ""), want: want{invalid: "missing metadata.name"}},
		"a generateName, with separate":    {chart: generated, after: on("separate", ""), want: want{invalid: "missing metadata.name"}},
		"a generateName, with nohooks":     {chart: generated, after: on("nohooks", ""), want: want{objects: "added ConfigMap/h- hook"}},
		"a patch finds a hook":             {chart: plain, after: on("combined", patchHook), want: want{objects: "added ConfigMap/h hook"}},
		"it does not with nohooks":         {chart: plain, after: on("nohooks", patchHook), want: want{invalid: "a post-renderer fails"}},
		"with separate it must fit both":   {chart: plain, after: on("separate", patchHook), want: want{invalid: "a post-renderer fails"}},
		"a patch breaks on a hook":         {chart: plain, after: on("separate", breakHook), want: want{invalid: "a post-renderer fails"}},
		"Helm drops an unknown hook":       {chart: with(hook("crd-install", "name: Not_Valid")), isNew: true, after: on("", ""), want: want{objects: "added ConfigMap/more, " + installed}},

		"a release that only Helm 3 accepts is still compared": {
			chart: namesake, before: on("", ""), after: set("{hook: true, replicas: 2}"), want: want{objects: moreReplicas, assumed: helm3},
		},
		"its other faults count": {
			chart: generated, before: on("", ""), after: set("{hook: true, selector: b}"), want: want{objects: restarts, invalid: "immutable", assumed: helm3},
		},
		"it cannot ask for combined": {chart: namesake, before: on("", ""), after: on("combined", ""), want: want{invalid: twice}},
		"what it was before is not known": {
			chart: namesake, before: given{spec: version("0.9.0")}, after: on("", ""), want: want{notChecked: "whether Flux post-renders hooks"},
		},
	})
}

func TestAHookIsListedIfTheNewRevisionRunsIt(t *testing.T) {
	on := func(event string) files {
		return app.with(files{"templates/hook.yaml": `{{ with .Values.hook }}{apiVersion: v1, kind: PersistentVolumeClaim,
  metadata: {name: h, annotations: {helm.sh/hook: "` + event + `", a: {{ . }}}}}{{ end }}`})
	}
	a, changed := set("hook: a"), want{objects: "changed PersistentVolumeClaim/h hook", fields: "metadata.annotations.a a > b"}
	b := func(spec string) given { return given{values: "hook: b", spec: spec} }
	runAll(t, map[string]scenario{
		"before an upgrade":           {chart: on("pre-install, pre-upgrade"), before: a, after: b(""), want: changed},
		"when the release is deleted": {chart: on("pre-delete"), before: a, after: b(""), want: changed},
		"only at an install":          {chart: on("post-install"), before: a, after: b("")},
		"at the install":              {chart: on("post-install"), isNew: true, after: a, want: want{objects: installed + ", added PersistentVolumeClaim/h hook"}},
		"hooks are switched off":      {chart: on("pre-upgrade"), before: a, after: b("upgrade: {disableHooks: true}")},
		"a test":                      {chart: on("test"), before: a, after: b("")},
		"a test that Flux runs":       {chart: on("test"), before: a, after: b("test: {enable: true}"), want: changed},
		"it is removed":               {chart: on("pre-upgrade"), before: a, want: want{objects: "removed PersistentVolumeClaim/h hook"}},
	})
}
