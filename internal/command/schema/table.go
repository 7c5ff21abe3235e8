package schema

import (
	"regexp"
	"slices"
	"sync"
)

// The patterns of Flux's CRDs.
const (
	duration      = `^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$`
	shortDuration = `^([0-9]+(\.[0-9]+)?(ms|s|m))+$`
	valuesKey     = `^[\-._a-zA-Z0-9]+$`
	targetPath    = `^([a-zA-Z0-9_\-.\\\/]|\[[0-9]{1,5}\])+$`
	gitURL        = `^(http|https|ssh)://.*$`
	helmURL       = `^(http|https|oci)://.*$`
	httpURL       = `^(http|https)://.*$`
	ociURL        = `^oci://.*$`
	// anyDuration is what a controller can parse at all. Some old versions have no pattern.
	anyDuration = `^[-+]?(0|([0-9.]+(ns|us|µs|μs|ms|s|m|h))+)$`
)

// demands say in words what fits each pattern. One that only a cluster has is not among them.
var demands = map[string]string{
	duration:      "be a duration in ms, s, m or h, such as 24h",
	anyDuration:   "be a duration in ms, s, m or h, such as 24h",
	shortDuration: "be a duration in ms, s or m, such as 60m",
	valuesKey:     "be made of letters, digits, '-', '.' and '_'",
	targetPath:    `be made of letters, digits, '-', '.', '_', '/', '\' and indexes such as [0]`,
	gitURL:        "begin with http://, https:// or ssh://",
	helmURL:       "begin with http://, https:// or oci://",
	httpURL:       "begin with http:// or https://",
	ociURL:        "begin with oci://",
}

// A mark adds to a node what Flux states in a comment on its Go type, where reflection cannot see it.
type mark func(*node)

func oneOf(values ...string) mark { return func(n *node) { n.Enum = values } }
func matches(pattern string) mark { return func(n *node) { n.Pattern = regexp.MustCompile(pattern) } }
func length(least, most int) mark { return func(n *node) { n.MinLength, n.MaxLength = least, most } }
func byDefault(value any) mark    { return func(n *node) { n.Default = value } }

func holds(expression, message string) mark {
	return func(n *node) { n.Rules = append(n.Rules, newRule(expression, message)) }
}

// requires is for a field that is required in spite of its omitempty.
func requires(field string) mark {
	return func(n *node) { n.Required = slices.Sorted(slices.Values(append(n.Required, field))) }
}

// table has the marks of each kind's current version, by their path below spec. A test holds it to the CRDs.
var table = sync.OnceValue(func() map[string]map[string][]mark {
	var (
		name       = []mark{length(1, 253)}
		namespace  = []mark{length(1, 63)}
		timeout    = []mark{matches(shortDuration), byDefault("60s")}
		valuesKind = []mark{oneOf("Secret", "ConfigMap")}
		chartKind  = []mark{oneOf("HelmRepository", "GitRepository", "Bucket")}
		newChartOn = []mark{oneOf("ChartVersion", "Revision"), byDefault("ChartVersion")}
		verifier   = []mark{oneOf("cosign", "notation"), byDefault("cosign")}
		cloud      = []mark{oneOf("generic", "aws", "azure", "gcp"), byDefault("generic")}
		crds       = []mark{oneOf("Skip", "Create", "CreateReplace")}
		onFailure  = []mark{oneOf("RemediateOnFailure", "RetryOnFailure")}
		serverSide = []mark{oneOf("enabled", "disabled", "auto")}
		kubeConfig = []mark{
			holds("has(self.configMapRef) || has(self.secretRef)", "it needs secretRef or configMapRef"),
			holds("!has(self.configMapRef) || !has(self.secretRef)", "it cannot have both secretRef and configMapRef"),
		}
	)
	return map[string]map[string][]mark{
		"HelmRelease": {
			"": {holds("(has(self.chart) && !has(self.chartRef)) || (!has(self.chart) && has(self.chartRef))",
				"it needs chart or chartRef, and cannot have both")},

			"chart.spec.chart":                {length(1, 2048)},
			"chart.spec.reconcileStrategy":    newChartOn,
			"chart.spec.sourceRef":            {requires("kind")},
			"chart.spec.sourceRef.kind":       chartKind,
			"chart.spec.sourceRef.name":       name,
			"chart.spec.sourceRef.namespace":  namespace,
			"chart.spec.verify.provider":      verifier,
			"chart.spec.version":              {byDefault("*")},
			"chartRef.kind":                   {oneOf("OCIRepository", "HelmChart", "ExternalArtifact")},
			"chartRef.name":                   name,
			"chartRef.namespace":              namespace,
			"driftDetection.mode":             {oneOf("enabled", "warn", "disabled")},
			"install.crds":                    crds,
			"install.strategy":                {holds("!has(self.retryInterval) || self.name != 'RemediateOnFailure'", "retryInterval needs the name RetryOnFailure")},
			"install.strategy.name":           onFailure,
			"kubeConfig":                      kubeConfig,
			"postRenderStrategy":              {oneOf("nohooks", "combined", "separate")},
			"releaseName":                     {length(1, 53)},
			"rollback.serverSideApply":        serverSide,
			"serviceAccountName":              name,
			"storageNamespace":                namespace,
			"targetNamespace":                 namespace,
			"test.filters.name":               name,
			"uninstall.deletionPropagation":   {oneOf("background", "foreground", "orphan"), byDefault("background")},
			"upgrade.chartNameChangeStrategy": {oneOf("InPlaceUpdate", "Reinstall")},
			"upgrade.crds":                    crds,
			"upgrade.remediation.strategy":    {oneOf("rollback", "uninstall")},
			"upgrade.serverSideApply":         serverSide,
			"upgrade.strategy":                {holds("!has(self.retryInterval) || self.name == 'RetryOnFailure'", "retryInterval needs the name RetryOnFailure")},
			"upgrade.strategy.name":           onFailure,
			"valuesFrom.kind":                 valuesKind,
			"valuesFrom.name":                 name,
			"valuesFrom.targetPath":           {matches(targetPath), length(0, 250)},
			"valuesFrom.valuesKey":            {matches(valuesKey), length(0, 253)},
			"waitStrategy.name":               {oneOf("poller", "legacy")},
		},
		"Kustomization": {
			"buildMetadata":                     {oneOf("originAnnotations", "transformerAnnotations")},
			"decryption.provider":               {oneOf("sops")},
			"deletionPolicy":                    {oneOf("MirrorPrune", "Delete", "WaitForTermination", "Orphan")},
			"force":                             {byDefault(false)},
			"kubeConfig":                        kubeConfig,
			"namePrefix":                        {length(1, 200)},
			"nameSuffix":                        {length(1, 200)},
			"postBuild.substituteFrom.kind":     valuesKind,
			"postBuild.substituteFrom.name":     name,
			"postBuild.substituteFrom.optional": {byDefault(false)},
			"postBuild.substituteStrategy":      {oneOf("WithVariables", "Always")},
			"sourceRef.kind":                    {oneOf("OCIRepository", "GitRepository", "Bucket", "ExternalArtifact")},
			"targetNamespace":                   namespace,
		},
		"GitRepository": {
			"": {holds("!has(self.serviceAccountName) || (has(self.provider) && (self.provider == 'azure' || self.provider == 'aws'))",
				"serviceAccountName needs the provider azure or aws")},

			"provider":    {oneOf("generic", "aws", "azure", "github")},
			"timeout":     timeout,
			"url":         {matches(gitURL)},
			"verify.mode": {oneOf("head", "HEAD", "Tag", "TagAndHEAD"), byDefault("HEAD")},
		},
		"OCIRepository": {
			"layerSelector.operation": {oneOf("extract", "copy")},
			"provider":                cloud,
			"timeout":                 timeout,
			"url":                     {matches(ociURL)},
			"verify.provider":         verifier,
		},
		"HelmRepository": {
			"provider": cloud,
			"timeout":  {matches(shortDuration)},
			"type":     {oneOf("default", "oci")},
			"url":      {matches(helmURL)},
		},
		"HelmChart": {
			"": {holds("!has(self.verify) || self.sourceRef.kind == 'HelmRepository'", "verify needs a HelmRepository as the source")},

			"reconcileStrategy": newChartOn,
			"sourceRef.kind":    chartKind,
			"verify.provider":   verifier,
			"version":           {byDefault("*")},
		},
		"Bucket": {
			"": {
				holds("self.provider == 'aws' || self.provider == 'generic' || !has(self.sts)", "sts needs the provider aws or generic"),
				holds("self.provider != 'aws' || !has(self.sts) || self.sts.provider == 'aws'", "the provider aws needs aws as sts.provider"),
				holds("self.provider != 'generic' || !has(self.sts) || self.sts.provider == 'ldap'", "the provider generic needs ldap as sts.provider"),
				holds("!has(self.sts) || self.sts.provider != 'aws' || !has(self.sts.secretRef)", "sts.secretRef needs ldap as sts.provider"),
				holds("!has(self.sts) || self.sts.provider != 'aws' || !has(self.sts.certSecretRef)", "sts.certSecretRef needs ldap as sts.provider"),
				holds("self.provider != 'generic' || !has(self.serviceAccountName)", "serviceAccountName needs a cloud's provider"),
				holds("!has(self.secretRef) || !has(self.serviceAccountName)", "it cannot have both secretRef and serviceAccountName"),
			},
			"provider":     cloud,
			"sts.endpoint": {matches(httpURL)},
			"sts.provider": {oneOf("aws", "ldap")},
			"timeout":      timeout,
		},
	}
})
