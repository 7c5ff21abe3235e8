package charts

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/ignore"

	"github.com/values-watcher/values-watcher/internal/command/repository"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// location is a path in the files of a source.
type location struct {
	files fs.FS
	at    string
}

// inSource returns the name of a file in a source. As in source-controller, ".." at the top stays at the top.
func inSource(steps ...string) string {
	return cmp.Or(repository.Clean(path.Join(steps...)), ".")
}

// build makes of a source's files what source-controller does for a HelmChart.
func (f *Finder) build(ctx context.Context, files fs.FS, want gitops.Spec) (Content, error) {
	if path.IsAbs(want.Chart) {
		return Content{}, Refuse("source-controller refuses the path " + text.Name(want.Chart) + ", since it starts with a slash")
	}
	at := inSource(want.Chart)
	content, err := f.built.Try(location{files, at}, func() (Content, error) {
		own, err := f.packChart(files, at)
		if err != nil {
			return Content{}, err
		}
		dependencies, err := f.dependencies(ctx, files, at, own.lacks)
		return Content{Archive: own.Archive, Dependencies: dependencies}, err
	})
	if err != nil {
		return Content{}, err
	}
	for _, name := range want.ValuesFiles {
		data, err := readFile(files, inSource(name), archive.MaxDecompressedFileSize)
		absent := errors.Is(err, fs.ErrNotExist)
		if absent && !want.IgnoreMissingValuesFiles {
			return Content{}, Refuse("valuesFiles names " + text.Name(name) + ", which is not among its files")
		} else if !absent && err != nil {
			return Content{}, err
		}
		content.ValuesFiles = append(content.ValuesFiles, ValuesFile{Name: name, Data: data}) // one that is absent counts as empty
	}
	return content, nil
}

// packed is a chart of a source.
type packed struct {
	Archive
	// lacks has the dependencies that source-controller would add. It adds none to a chart that is packaged already.
	lacks []chart.Dependency
}

// packChart returns the chart at a path, which is a folder or a package.
func (f *Finder) packChart(files fs.FS, at string) (packed, error) {
	return f.packedCharts.Try(location{files, at}, func() (packed, error) {
		info, err := fs.Stat(files, at)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return packed{}, Refuse("it has no chart at " + text.Name(at))
		case err != nil:
			return packed{}, err
		case !info.IsDir():
			data, err := readFile(files, at, maxChart)
			return packed{Archive: newArchive(data)}, err
		}
		if _, err := fs.Stat(files, path.Join(at, chartFile)); errors.Is(err, fs.ErrNotExist) {
			return packed{}, Refuse("it has no " + chartFile + " in " + text.Name(at))
		}
		rules, err := ignoreRules(files, at)
		if err != nil {
			return packed{}, err
		}
		own, err := readFolder(files, at, rules)
		if err != nil {
			return packed{}, err
		}
		whole, err := pack("chart/", own)
		return packed{whole, lacking(own)}, err
	})
}

// packArtifact returns the files of an ExternalArtifact as helm-controller loads them: it ignores none, and adds no dependency.
// The chart is at the top, or else in a folder there, as in a package.
func (f *Finder) packArtifact(files fs.FS) (Archive, error) {
	return f.packedArtifacts.Try(files, func() (Archive, error) {
		all, err := readFolder(files, ".", ignore.Empty())
		if errors.Is(err, fs.ErrNotExist) || err == nil && len(all) == 0 {
			return Archive{}, Refuse("it has no files")
		} else if err != nil {
			return Archive{}, err
		}
		if _, err := fs.Stat(files, chartFile); err == nil {
			return pack("chart/", all)
		}
		return pack("", all)
	})
}

// ignoreRules returns those of a chart's .helmignore, and Helm's own.
func ignoreRules(files fs.FS, folder string) (*ignore.Rules, error) {
	data, err := readFile(files, path.Join(folder, ignore.HelmIgnore), archive.MaxDecompressedFileSize)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	rules, err := ignore.Parse(bytes.NewReader(data))
	if err != nil {
		return nil, Refuse("the " + ignore.HelmIgnore + " in " + text.Name(folder) + " is malformed: " + err.Error())
	}
	rules.AddDefaults()
	return rules, nil
}

// readFolder returns the regular files below a folder, in order and by their names within it.
func readFolder(files fs.FS, folder string, rules *ignore.Rules) (all []*archive.BufferedFile, err error) {
	var size int64
	err = fs.WalkDir(files, folder, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == folder {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		within := strings.TrimPrefix(name, folder+"/")
		ignored := rules.Ignore(within, info)
		if ignored && entry.IsDir() {
			return fs.SkipDir
		} else if ignored || !entry.Type().IsRegular() {
			return nil
		}
		size += info.Size()
		if size > archive.MaxDecompressedChartSize {
			return fmt.Errorf("%s: %w", text.Name(folder), tooLarge(archive.MaxDecompressedChartSize))
		}
		data, err := readFile(files, name, archive.MaxDecompressedFileSize)
		all = append(all, &archive.BufferedFile{Name: within, Data: data})
		return err
	})
	return all, err
}

func readFile(files fs.FS, name string, limit int64) ([]byte, error) {
	info, err := fs.Stat(files, name)
	if err == nil && info.Size() > limit {
		return nil, fmt.Errorf("%s: %w", text.Name(name), tooLarge(limit))
	}
	return fs.ReadFile(files, name)
}
