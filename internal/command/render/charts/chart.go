package charts

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/Masterminds/semver/v3"
	"github.com/opencontainers/go-digest"

	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// shortRevision is how many characters of a digest or commit Flux appends to a chart's version.
const shortRevision = 12

// Archive is a gzipped tar file, which has not been looked into.
type Archive struct {
	Data   []byte
	Digest digest.Digest
}

func newArchive(data []byte) Archive { return Archive{Data: data, Digest: digest.FromBytes(data)} }

// Content is an archive, and what source-controller puts into it before Helm sees it.
type Content struct {
	Archive
	// Dependencies are those that a chart's folder lacks.
	Dependencies []Dependency
	// ValuesFiles take the place of the chart's values.yaml.
	ValuesFiles              []ValuesFile
	IgnoreMissingValuesFiles bool
}

// Dependency is a subchart that source-controller adds.
type Dependency struct {
	Archive
	// Alias is the name that it gets, or "".
	Alias string
	// Local means that it is from the same source, so that its version has yet to be held to the Range.
	Local bool
	Range string
}

// ValuesFile is an entry of valuesFiles.
type ValuesFile struct {
	Name string
	// InChart means that it is to be looked for in the archive. Otherwise it is a file of the source, and Data is its content.
	InChart bool
	Data    []byte
}

// Key is the same for two contents if they are.
func (c *Content) Key() string {
	parts := []any{c.Digest, c.IgnoreMissingValuesFiles}
	for _, d := range c.Dependencies {
		parts = append(parts, d.Digest, d.Alias)
	}
	for _, file := range c.ValuesFiles {
		parts = append(parts, file.Name, file.InChart, digest.FromBytes(file.Data))
	}
	return fmt.Sprintf("%#v", parts)
}

// Chart is a release's chart: its content, and what Flux appends to its version.
type Chart struct {
	Content
	// Provisional means that the files are those of the commit that the cluster has now. The change may bring others.
	Provisional bool
	// RevisionUnknown means that Flux appends a revision that exists only once it has fetched the change.
	RevisionUnknown bool

	// revision is the short digest or commit that Flux appends, and tag the name under which an artifact was pulled.
	revision, tag string
	// generation is that of a HelmChart with valuesFiles, and spec is what that HelmChart asks for.
	generation int64
	spec       string
}

// Follow makes a chart the successor of another. An edit of a HelmChart raises its generation, though no cluster may show that.
func (c *Chart) Follow(before *Chart) {
	if c.generation > 0 && c.generation == before.generation && c.spec != before.spec {
		c.generation++
	}
}

// Version returns what Flux makes of the version in Chart.yaml. The digest of the chart's files stands in for an unknown revision.
// The error is a Refusal, and the version is good even then.
func (c *Chart) Version(declared string, files digest.Digest) (string, error) {
	var build []string
	if c.RevisionUnknown {
		build = append(build, files.Encoded()[:shortRevision])
	} else if c.revision != "" {
		build = append(build, c.revision)
	}
	if c.generation > 0 {
		build = append(build, strconv.FormatInt(c.generation, 10))
	}
	if len(build) == 0 {
		return declared, nil
	}
	own, err := semver.NewVersion(declared)
	if err != nil {
		return declared, Refuse("its version " + text.Name(declared) + " is not a semantic version")
	}
	built, err := own.SetMetadata(strings.Join(build, "."))
	if err != nil {
		return declared, Refuse("the revision of its source cannot be part of a version")
	}
	// A tag that is no version, such as latest, may hold any chart. What follows a plus is not compared.
	tagged, err := semver.NewVersion(versionOfTag(c.tag))
	if err == nil && !tagged.Equal(own) {
		return built.String(), Refuse("helm-controller refuses the tag " + text.Name(c.tag) + ", since the chart in it has the version " + text.Name(declared))
	}
	return built.String(), nil
}

// ofRevision returns the chart of an artifact whose revision is TAG@ALGORITHM:SUM, ALGORITHM:SUM, or has no digest.
func ofRevision(archive Archive, revision string) *Chart {
	chart := &Chart{Content: Content{Archive: archive}}
	if !strings.Contains(revision, ":") {
		return chart
	}
	chart.revision = shorten(revision)
	if tag, _, tagged := strings.Cut(revision, "@"); tagged {
		chart.tag = tag
	}
	return chart
}

// shorten returns the start of the digest or commit with which a revision ends.
func shorten(revision string) string {
	sum := revision[strings.LastIndexAny(revision, ":/")+1:]
	return sum[:min(len(sum), shortRevision)]
}

// A tag cannot have a plus, so it has an underscore where a version has one.
func versionOfTag(tag string) string     { return strings.ReplaceAll(tag, "_", "+") }
func tagOfVersion(version string) string { return strings.ReplaceAll(version, "+", "_") }
