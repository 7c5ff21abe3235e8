package helm

import "testing"

const restarts = "changed Deployment/web restarts"

func version(v string) string {
	return "chart: {spec: {chart: app, version: '" + v + "', sourceRef: {kind: HelmRepository, name: charts}}}\n"
}

func TestTheObjectsThatChangeAreListed(t *testing.T) {
	const patch = `postRenderers: [{kustomize: {patches: [{target: {kind: Deployment}, patch: '[{"op": "replace", "path": "/spec/replicas", "value": 7}]'}]}}]`
	claim := "persistence: {enabled: true}"
	random := withData(`{{ randAlphaNum 9 }}{{ uuidv4 }}{{ now }}{{ htpasswd "a" "b" }}{{ randInt 1 999 }}{{ keys .Values.image }}{{ randBytes 8 }}
    {{- (genSignedCert .Values.selector nil nil 1 (genCA "ca" 1)).Cert | b64enc }}{{ genPrivateKey "rsa" | b64enc }}`)
	runAll(t, map[string]scenario{
		"a new image restarts the pods":        {after: set("image: {tag: '2.0'}"), want: want{objects: restarts}},
		"more replicas restart nothing":        {after: set("replicas: 3"), want: want{objects: "changed Deployment/web"}},
		"no pod restarts where none runs":      {before: set("replicas: 0"), after: set("{replicas: 0, image: {tag: b}}"), want: want{objects: "changed Deployment/web"}},
		"a default that is spelt out":          {after: set("replicas: 1")},
		"a quantity that is spelt otherwise":   {before: set("resources: {limits: {cpu: 1}}"), after: set("resources: {limits: {cpu: 1000m}}")},
		"a feature that is switched on":        {after: set("ingress: {enabled: true}"), want: want{objects: "added Ingress/web"}},
		"a claim that is switched off":         {before: set(claim), want: want{objects: "removed PersistentVolumeClaim/data"}},
		"a claim that Helm is told to keep":    {before: set("persistence: {enabled: true, keep: true}")},
		"a new release":                        {isNew: true, want: want{objects: "added Deployment/web"}},
		"random values are no change":          {chart: random, after: set("replicas: 2"), want: want{objects: "changed Deployment/web"}},
		"a post-renderer that is added":        {after: given{spec: patch}, want: want{objects: "changed Deployment/web"}},
		"a post-renderer that hides the edit":  {before: given{spec: patch}, after: given{spec: patch, values: "replicas: 2"}},
		"a post-renderer's image":              {after: given{spec: "postRenderers: [{kustomize: {images: [{name: nginx, newTag: '3'}]}}]"}, want: want{objects: restarts}},
		"common labels do not reach the pods":  {after: given{spec: "commonMetadata: {labels: {team: a}}"}, want: want{objects: "changed Deployment/web"}},
		"preserveValues keeps a removed claim": {before: set(claim), after: given{spec: "upgrade: {preserveValues: true}"}},
		"a new version of the chart": {
			next: withData("x"), before: given{spec: version("1.0.0")}, after: given{spec: version(">=1")}, want: want{objects: "added ConfigMap/more"},
		},
		"valuesFiles": {
			chart: app.with(files{"big.yaml": "replicas: 9"}), after: given{spec: "chart: {spec: {valuesFiles: [values.yaml, ./big.yaml]}}"},
			want: want{objects: "changed Deployment/web"},
		},
		"a new chart name uninstalls the claim": {
			next: app, before: given{values: claim, spec: version("1.0.0")}, after: given{values: claim, spec: "chart: {spec: {chart: other}}"},
			want: want{objects: "removed Deployment/web, removed PersistentVolumeClaim/data, added Deployment/web, added PersistentVolumeClaim/data"},
		},
		"a new chart name that is updated in place": {
			next: app, before: given{spec: version("1.0.0")}, after: given{spec: "{chart: {spec: {chart: other}}, upgrade: {chartNameChangeStrategy: InPlaceUpdate}}"},
		},
		"a new target namespace": {
			after: given{spec: "targetNamespace: b", values: "selector: b"}, want: want{objects: "removed Deployment/web, added Deployment/b-web"},
		},
		"a target namespace that changes nothing": {before: given{spec: "releaseName: web"}, after: given{spec: "{releaseName: web, targetNamespace: apps}"}},
		"a new storage namespace":                 {after: given{spec: "storageNamespace: b"}, want: want{objects: "removed Deployment/web, added Deployment/web"}},
		"the revert of a new name that Flux has not acted on": {
			before: given{spec: "releaseName: other", status: "history: [{name: web, version: 1, status: deployed}]"},
		},
		"an integer of a targetPath stays one": {
			chart: withData(`{{ if not (kindIs "int64" .Values.id) }}{{ fail "a float" }}{{ end }}`), isNew: true,
			after: given{secret: "48151623", spec: "valuesFrom: [{kind: Secret, name: s, targetPath: id}]"}, want: want{objects: "added ConfigMap/more, added Deployment/web"},
		},
		"an empty list stays one": {chart: withData(`{{ toJson .Values.list }}`), before: set("list: null"), after: set("list: []"), want: want{objects: "changed ConfigMap/more"}},
	})
}

func TestAChangeThatWouldFailIsInvalid(t *testing.T) {
	schema := app.with(files{"values.schema.json": `{"properties": {"replicas": {"type": "integer", "maximum": 5}, "image": {"$ref": "http://127.0.0.1:1/image.json"}}}`})
	job := func(name string) files {
		return app.with(files{"templates/job.yaml": "apiVersion: batch/v1\nkind: Job\nmetadata: " + name + "\nspec: {template: {spec: {containers: [{image: '{{ .Values.job }}'}]}}}"})
	}
	const outside = "outside the chart"
	runAll(t, map[string]scenario{
		"the schema": {chart: schema, after: set("replicas: 6"), want: want{invalid: "schema rejects the values: replicas: maximum: got 6, want 5", notChecked: outside}},
		"the schema, switched off": {
			chart: schema, after: given{values: "replicas: 6", spec: "upgrade: {disableSchemaValidation: true}"}, want: want{objects: "changed Deployment/web"},
		},
		"the schema, switched off for upgrades only": {
			chart: schema, isNew: true, after: given{values: "replicas: 6", spec: "upgrade: {disableSchemaValidation: true}"}, want: want{invalid: "replicas", notChecked: outside},
		},
		"a template": {
			chart: withData(`{{ required "give a selector" .Values.selector }}`), after: set("selector: null"), want: want{invalid: "templates/more.yaml:6 fails: give a selector"},
		},
		"a nil pointer":           {after: set("ingress: null"), want: want{invalid: "templates/ingress.yaml:1 fails: executing"}},
		"output that is no YAML":  {after: set("selector: 'a: ['"), want: want{invalid: "app/templates/deployment.yaml is not a valid object"}},
		"a selector":              {after: set("selector: b"), want: want{objects: restarts, invalid: "would refuse Deployment/web: spec.selector is immutable"}},
		"a text for a number":     {after: set("replicas: two"), want: want{objects: "changed Deployment/web", invalid: "spec.replicas takes an integer"}},
		"a values file is absent": {after: given{spec: "chart: {spec: {valuesFiles: [no.yaml]}}"}, want: want{invalid: "valuesFiles names no.yaml"}},
		"an absent values file that is excused": {
			after: given{spec: "chart: {spec: {valuesFiles: [values.yaml, no.yaml], ignoreMissingValuesFiles: true}}"},
		},
		"a post-renderer": {
			after: given{spec: `postRenderers: [{kustomize: {patches: [{target: {kind: Deployment}, patch: '[{"op": "remove", "path": "/no/such"}]'}]}}]`},
			want:  want{invalid: "a post-renderer fails: remove operation"},
		},
		"an unknown field under server-side apply": {
			after: given{values: "resources: {limts: {}}", spec: "upgrade: {serverSideApply: enabled}"},
			want:  want{objects: "changed Deployment/web", invalid: "the unknown field spec.template.spec.containers[0].resources.limts"},
		},
		"an unknown field that the API server drops": {
			after: given{values: "resources: {limts: {}}", spec: "upgrade: {serverSideApply: disabled}"}, want: want{objects: "changed Deployment/web", invalid: "resources.limts"},
		},
		"a misspelt resource": {after: set("resources: {limits: {memroy: 1Gi}}"), want: want{objects: restarts, invalid: "a resource other than cpu"}},
		"a Job's pods":        {chart: job("{name: once}"), after: set("job: b"), want: want{objects: "changed Job/once", invalid: "Job/once: spec.template is immutable"}},
		"a Job that has a new name each time": {
			chart: job("{name: 'j{{ randNumeric 2 }}'}"), after: set("job: b"), want: want{objects: "changed Job/j12"},
		},
		"a Job that is a hook": {chart: job("{name: once, annotations: {helm.sh/hook: pre-upgrade}}"), after: set("job: b"), want: want{objects: "changed Job/once hook"}},
	})
}

func TestWhatCannotBeKnownIsNotHeldAgainstAChange(t *testing.T) {
	runAll(t, map[string]scenario{
		"a Secret that was not read may have the value": {
			chart: withData(`{{ required "give it" .Values.password }}`), isNew: true, after: given{spec: "valuesFrom: [{kind: Secret, name: s}]"},
			want: want{notChecked: "whether the values that were not read mend this: templates/more.yaml:6 fails"},
		},
		"the chart finds its password with lookup on an upgrade": {
			chart: withData(`{{ if and (not (lookup "v1" "Secret" "" "s")) .Release.IsUpgrade }}{{ fail "lost" }}{{ end }}`), after: set("replicas: 2"),
			want: want{objects: "changed Deployment/web"},
		},
		"the change makes the chart look something up": {
			chart: withData(`{{ with .Values.existing }}{{ if not (lookup "v1" "Secret" "" .) }}{{ fail "absent" }}{{ end }}{{ end }}`), after: set("existing: s"),
			want: want{notChecked: "looks into the cluster with lookup"},
		},
		"a lookup does not excuse another failure": {
			chart: withData(`{{ lookup "v1" "Secret" "" "s" }}{{ required "give it" .Values.selector }}`), after: set("selector: ''"), want: want{invalid: "give it"},
		},
		"the chart insists on an API": {
			chart: withData(`{{ if and .Values.monitor (not (.Capabilities.APIVersions.Has "monitoring.coreos.com/v1")) }}{{ fail "no operator" }}{{ end }}`),
			after: set("monitor: true"), want: want{notChecked: "which of these APIs the cluster serves, on which the result depends: monitoring.coreos.com/v1"},
		},
		"it fails before the change too": {chart: withData(`{{ fail "always" }}`), after: set("replicas: 2"), want: want{notChecked: "before the change too"}},
		"the change mends the template":  {before: set("ingress: null"), want: want{notChecked: "does not render before the change"}},
		"a chart from Git": {
			after: given{spec: "chart: {spec: {sourceRef: {kind: GitRepository}}}", sources: map[string]string{"GitRepository": "spec: {}"}},
			want:  want{notChecked: "known only once Flux has fetched that"},
		},
		"a source that is not in the input": {after: given{spec: "chartRef: {kind: OCIRepository, name: app}"}, want: want{notChecked: "the OCIRepository apps/app is not in the input"}},
	})
}
