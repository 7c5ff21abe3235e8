package release

import (
	"cmp"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unique"

	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// Rendering has hashes of the spec, besides the values. A change of any is a change of the release. A hash is 0 if its fields are not set.
type Rendering struct {
	Chart, PostRenderers, Target uint32
	// Further has a line for each further field, with its hash and its path. Most releases share it.
	Further string
}

// notFurther is the fields that Rendering.Further leaves out. Any other counts, also one that a later Flux adds.
var notFurther = map[string]bool{
	// The values and the other hashes stand for these.
	"values": true, "valuesFrom": true, "postRenderers": true, "commonMetadata": true,
	"releaseName": true, "targetNamespace": true, "storageNamespace": true,
	"chart.spec.chart": true, "chart.spec.version": true, "chart.spec.valuesFiles": true, "chartRef.name": true,

	// These are harmless: they say when Flux acts and how long it tries, and never what it deploys.
	"interval": true, "suspend": true, "dependsOn": true, "maxHistory": true, "persistentClient": true,
	"chart.metadata": true, "chart.spec.interval": true,
	"timeout": true, "install.timeout": true, "upgrade.timeout": true, "test.timeout": true, "rollback.timeout": true, "uninstall.timeout": true,
	"install.remediation.retries": true, "upgrade.remediation.retries": true,
}

// maxFieldDepth is where a field counts as a whole, as a list always does. Flux's own fields are less deep.
const maxFieldDepth = 5

// UnmarshalJSON also takes in the fields that specJSON does not name.
func (s *specJSON) UnmarshalJSON(data []byte) error {
	type named specJSON
	s.err = utiljson.Unmarshal(data, (*named)(s)) // returned, it would end the decoding of the status too
	var lines strings.Builder
	writeFields(&lines, "", data, 1)
	s.fields = unique.Make(lines.String()).Value()
	return nil
}

// SpecError returns what was wrong with the JSON of the spec. The other fields have been decoded all the same.
func (o *HelmRelease) SpecError() error { return o.Spec.err }

func writeFields(lines *strings.Builder, parent string, object json.RawMessage, depth int) {
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(object, &fields) // what is no object has no fields
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		path, value := parent+name, fields[name]
		switch {
		case notFurther[path] || string(value) == "null":
		case value[0] == '{' && depth < maxFieldDepth:
			writeFields(lines, path+".", value, depth+1)
		default:
			fmt.Fprintf(lines, "%d %s\n", crc32.ChecksumIEEE(value), clip(path))
		}
	}
}

// Fields returns the hash of each further field, by its path below spec.
func (r Rendering) Fields() map[string]uint64 {
	fields := map[string]uint64{}
	for line := range strings.Lines(r.Further) {
		hash, path, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		fields[path], _ = strconv.ParseUint(hash, 10, 32) // writeFields has written it
	}
	return fields
}

func (o *HelmRelease) rendering() Rendering {
	spec, chart := &o.Spec, &o.Spec.Chart.Spec
	// The chart's source is a further field: each namespace may have a copy of it, under another name.
	return Rendering{
		Chart:         hashOf(chart.Chart, chart.Version, strings.Join(chart.ValuesFiles, "\x00"), spec.ChartRef.Name),
		PostRenderers: cmp.Or(o.Excess().postRenderers, hashOf(string(spec.PostRenderers), string(spec.CommonMetadata))),
		Target:        hashOf(spec.ReleaseName, spec.TargetNamespace, spec.StorageNamespace),
		Further:       spec.fields,
	}
}

func hashOf(fields ...string) uint32 {
	if strings.Join(fields, "") == "" {
		return 0
	}
	return crc32.ChecksumIEEE([]byte(strings.Join(fields, "\x00")))
}

// NamedSpec returns an object with only those fields of the spec that are decoded by name.
func (o *HelmRelease) NamedSpec() *HelmRelease {
	named := &HelmRelease{Spec: o.Spec}
	named.Spec.fields, named.Spec.err = "", nil
	return named
}
