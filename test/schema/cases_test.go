package schema_test

import "strings"

// An edit is a change of a valid object, with the API server's verdict.
type edit struct {
	change  string
	refused bool
}

func good(change string) edit { return edit{change, false} }
func bad(change string) edit  { return edit{change, true} }

const (
	source = "apiVersion: source.toolkit.fluxcd.io/v1, "
	chart  = "chart: {spec: {chart: c, sourceRef: {kind: HelmRepository, name: r}"
)

var cases = []struct {
	object string
	edits  []edit
}{
	{"apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, spec: {interval: 1h, chartRef: {kind: OCIRepository, name: c}}", []edit{
		// Fields
		bad("spec: {valueFrom: []}"),
		bad("spec: {Suspend: true}"),
		bad("spec: {install: {remediation: {retry: 1}}}"),
		bad("spec: {valuesFrom: [{kind: Secret, name: s, key: k}]}"),
		bad("values: {}"),
		bad("metadata: {label: {a: b}}"),
		good("spec: {values: {any: [{thing: 1}, null], a: null}}"),
		good("spec: {values: text}"),
		good("spec: {values: [1]}"),
		good("status: {observedGeneration: 3}"),
		good("spec: DELETE"),
		bad("spec: {interval: DELETE}"),
		bad("spec: {valuesFrom: [{name: s}]}"),
		bad("spec: {postRenderers: [{kustomize: {patches: [{target: {kind: Pod}}]}}]}"),
		good("spec: {chartRef: DELETE, " + chart + ", verify: {}}}}"),
		bad("spec: {chartRef: DELETE, chart: {spec: {chart: c}}}"),
		// Types
		bad("spec: {suspend: 'true'}"),
		bad("spec: {maxHistory: '3'}"),
		bad("spec: {maxHistory: 1.5}"),
		bad("spec: {maxHistory: 1e30}"),
		good("spec: {maxHistory: -3}"),
		bad("spec: {dependsOn: {name: a}}"),
		bad("spec: {dependsOn: [a]}"),
		good("spec: {dependsOn: [{name: a}, {name: a}]}"),
		bad("spec: {install: []}"),
		bad("spec: {commonMetadata: {labels: {a: 1}}}"),
		good("spec: {commonMetadata: {labels: {'a b': 'c d'}}}"),
		bad("spec: {chartRef: DELETE, " + chart + ", version: 1.1}}}"),
		// Nulls
		bad("spec: null"),
		bad("spec: {interval: null}"),
		bad("spec: {timeout: null}"),
		bad("spec: {suspend: null}"),
		bad("spec: {install: null}"),
		bad("spec: {dependsOn: null}"),
		bad("spec: {dependsOn: [null]}"),
		bad("spec: {chart: null}"),
		bad("spec: {valueFrom: null}"),
		bad("spec: {commonMetadata: {labels: null}}"),
		bad("spec: {commonMetadata: {labels: {a: null}}}"),
		good("spec: {values: null}"),
		good("spec: {uninstall: {deletionPropagation: null}}"),
		good("spec: {chartRef: DELETE, " + chart + ", version: null, verify: {provider: null}}}}"),
		good("status: null"),
		good("metadata: {labels: null, annotations: null, creationTimestamp: null, finalizers: null}"),
		good("metadata: {labels: {a: null}}"),
		good("metadata: {annotations: {a: null}}"),
		bad("metadata: {label: null}"),
		// Texts
		good("spec: {interval: 1h30m0.5s}"),
		good("spec: {interval: 0s, timeout: 1h}"),
		bad("spec: {interval: 1d}"),
		bad("spec: {interval: 1us}"),
		bad("spec: {interval: '0'}"),
		bad("spec: {interval: 0}"),
		bad("spec: {interval: ''}"),
		bad("spec: {upgrade: {timeout: -1m}}"),
		bad("spec: {upgrade: {crds: createReplace}}"),
		bad("spec: {driftDetection: {mode: ''}}"),
		bad("spec: {targetNamespace: ''}"),
		good("spec: {releaseName: " + strings.Repeat("é", 53) + "}"),
		bad("spec: {releaseName: " + strings.Repeat("a", 54) + "}"),
		good(`spec: {valuesFrom: [{kind: Secret, name: s, valuesKey: a.b, targetPath: 'a\.b[0]'}]}`),
		bad("spec: {valuesFrom: [{kind: Secret, name: s, valuesKey: a/b}]}"),
		bad("spec: {valuesFrom: [{kind: Secret, name: s, targetPath: 'a b'}]}"),
		// Rules
		bad("spec: {chartRef: DELETE}"),
		bad("spec: {" + chart + "}}}"),
		good("spec: {kubeConfig: {secretRef: {name: s}}}"),
		bad("spec: {kubeConfig: {}}"),
		bad("spec: {kubeConfig: {secretRef: {name: s}, configMapRef: {name: c}}}"),
		good("spec: {install: {strategy: {name: RetryOnFailure, retryInterval: 1m}}}"),
		bad("spec: {install: {strategy: {name: RemediateOnFailure, retryInterval: 1m}}}"),
		good("spec: {upgrade: {strategy: {name: RemediateOnFailure}}}"),
		bad("spec: {upgrade: {strategy: {name: RemediateOnFailure, retryInterval: 1m}}}"),
		// Metadata
		good("metadata: {name: a.b-c, labels: {a.b/C_d: '', e: F.g}, annotations: {A.B/c: 'any thing'}, finalizers: [a.b/c]}"),
		bad("metadata: {name: Web}"),
		bad("metadata: {name: DELETE}"),
		bad("metadata: {namespace: a.b}"),
		bad("metadata: {labels: {A.B/c: d}}"),
		bad("metadata: {labels: {a: 'b c'}}"),
		bad("metadata: {labels: {a: " + strings.Repeat("b", 64) + "}}"),
		bad("metadata: {labels: {a: true}}"),
		bad("metadata: {labels: [a]}"),
		bad("metadata: {annotations: {a/b/c: d}}"),
		bad("metadata: {annotations: {a: 1}}"),
		good("metadata: {annotations: {a: " + strings.Repeat("b", 256<<10-1) + "}}"),
		bad("metadata: {annotations: {a: " + strings.Repeat("b", 256<<10) + "}}"),
		bad("metadata: {finalizers: ['a b']}"),
		bad("metadata: {ownerReferences: [{apiVersion: v1, kind: Secret, name: s}]}"),
		bad("metadata: {managedFields: [{manager: m}]}"),
	}},
	{"apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, spec: {interval: 1h, prune: true, sourceRef: {kind: GitRepository, name: g}}", []edit{
		good("spec: {path: ./a, force: null, buildMetadata: [originAnnotations], postBuild: {substitute: {a: '1'}}}"),
		bad("spec: {prune: DELETE}"),
		bad("spec: {retryInterval: 1w}"),
		bad("spec: {buildMetadata: [origin]}"),
		bad("spec: {postBuild: {substitute: {a: 1}}}"),
		bad("spec: {postBuild: {substitute: null}}"),
		bad("spec: {sourceRef: {kind: HelmRepository}}"),
		bad("spec: {validation: client}"),
		bad("spec: {kubeConfig: {}}"),
	}},
	{source + "kind: GitRepository, spec: {interval: 1h, url: 'ssh://git@host/r'}", []edit{
		good("spec: {timeout: 60m, provider: aws, serviceAccountName: s}"),
		good("spec: {include: [{repository: {name: r}}]}"),
		bad("spec: {timeout: 1h}"),
		bad("spec: {url: 'git@host:r'}"),
		bad("spec: {serviceAccountName: s}"),
		bad("spec: {provider: github, serviceAccountName: s}"),
		bad("spec: {verify: {mode: HEAD}}"),
		bad("spec: {ref: {tag: 1}}"),
	}},
	{source + "kind: OCIRepository, spec: {interval: 1h, url: 'oci://host/c'}", []edit{
		good("spec: {ref: {tag: '1'}, layerSelector: {operation: copy}, verify: {}}"),
		bad("spec: {url: 'https://host/c'}"),
		bad("spec: {ref: {version: a}}"),
	}},
	{source + "kind: HelmRepository, spec: {url: 'https://host'}", []edit{
		good("spec: {type: oci}"),
		bad("spec: {type: OCI}"),
		bad("spec: {timeout: 1h}"),
		bad("spec: {timeout: null}"),
	}},
	{source + "kind: HelmChart, spec: {interval: 1h, chart: c, sourceRef: {kind: HelmRepository, name: r}}", []edit{
		good("spec: {verify: {}}"),
		bad("spec: {verify: {}, sourceRef: {kind: Bucket}}"),
	}},
	{source + "kind: Bucket, spec: {interval: 1h, bucketName: b, endpoint: e}", []edit{
		good("spec: {sts: {provider: ldap, endpoint: 'https://e', secretRef: {name: s}}}"),
		good("spec: {provider: aws, serviceAccountName: s, sts: {provider: aws, endpoint: 'https://e'}}"),
		bad("spec: {sts: {provider: aws, endpoint: 'https://e'}}"),
		bad("spec: {provider: gcp, sts: {provider: ldap, endpoint: 'https://e'}}"),
		bad("spec: {provider: aws, sts: {provider: ldap, endpoint: 'https://e'}}"),
		bad("spec: {provider: aws, sts: {provider: aws, endpoint: 'https://e', secretRef: {name: s}}}"),
		bad("spec: {provider: aws, sts: {provider: aws, endpoint: 'https://e', certSecretRef: {name: s}}}"),
		bad("spec: {serviceAccountName: s}"),
		bad("spec: {provider: null, serviceAccountName: s}"),
		bad("spec: {provider: gcp, serviceAccountName: s, secretRef: {name: s}}"),
	}},
	{source + "kind: ExternalArtifact, spec: {}", []edit{
		good("spec: {sourceRef: {kind: K, name: a}}"),
		bad("spec: {sourceRef: {kind: K}}"),
	}},
}
