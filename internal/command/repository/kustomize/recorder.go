package kustomize

import (
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"regexp"
	"slices"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/yaml"

	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// remoteAddress fits what kustomize fetches: a URL, or one of Git's short forms.
var remoteAddress = regexp.MustCompile(`(?i)^(git::|gh:|[a-z]+://|[\w.-]+@[\w.-]+[:/]|github\.com[:/])`)

var errExplodes = errors.New("it is too large to parse, with its aliases and entries")

// recorder is the files of one build. It keeps kustomize inside the artifact, which has no symbolic
// links, notes what is read, and leaves remote bases out. kustomize's loader calls only the methods here.
type recorder struct {
	filesys.FileSystem
	top string
	// generated takes the place of the file of that name.
	generated     []byte
	generatedName string

	// read has all that the result depends on, loaded the files among that, and resources those that only hold objects.
	read, loaded, resources map[string]bool
	// last is the file that was read last.
	last string
	// These say what the kustomization files have held. Joins means a setting that forbids a build in parts.
	remote, remoteComponent, ownSchema, joins bool
	// leavesOut names the resources that a part lacks. It is nil for a whole build.
	leavesOut func(entry) bool
}

func newRecorder(top string) *recorder {
	return &recorder{FileSystem: filesys.MakeFsOnDisk(), top: top, read: map[string]bool{}, loaded: map[string]bool{}, resources: map[string]bool{}}
}

// relative returns a path below the top, and whether it is there at all.
func (r *recorder) relative(name string) (string, bool) {
	below, err := filepath.Rel(r.top, name)
	if below == "." {
		return "", true
	}
	return filepath.ToSlash(below), err == nil && filepath.IsLocal(below)
}

// record notes that the build depends on a file, or on all in a folder.
func (r *recorder) record(name string) {
	if below, inside := r.relative(name); inside {
		r.read[below] = true
	}
}

// outside is the error of a path that leaves the artifact, where Flux fails too.
func (r *recorder) outside(name string) error {
	return errors.New(filepath.Base(name) + " is outside the repository")
}

// kustomizationIn returns the kustomization file of a folder, or "".
func (r *recorder) kustomizationIn(folder string) (found string) {
	for _, base := range konfig.RecognizedKustomizationFileNames() {
		name := filepath.Join(folder, base)
		r.record(name)
		if r.Exists(name) {
			found = name
		}
	}
	return found
}

// scan notes that the build depends on all in a folder, which Flux's generator is about to parse.
func (r *recorder) scan(folder string) error {
	r.record(folder)
	return filepath.WalkDir(folder, func(name string, _ fs.DirEntry, _ error) error {
		if extension := filepath.Ext(name); extension != ".yaml" && extension != ".yml" {
			return nil
		}
		content, _ := r.FileSystem.ReadFile(name) // the generator reports an unreadable one
		if values.Explodes(string(content), maxMemory) {
			r.last = name
			return errExplodes
		}
		return nil
	})
}

// steering lists the files that may change other objects than their own.
func (r *recorder) steering() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(r.loaded)), func(name string) bool { return r.resources[name] })
}

// CleanedAbs implements filesys.FileSystem.
func (r *recorder) CleanedAbs(name string) (filesys.ConfirmedDir, string, error) {
	if _, inside := r.relative(name); !inside {
		return "", "", r.outside(name)
	} else if r.IsDir(name) {
		return filesys.ConfirmedDir(filepath.Clean(name)), "", nil
	}
	r.record(name)
	if !r.Exists(name) {
		return "", "", &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	}
	return filesys.ConfirmedDir(filepath.Dir(name)), filepath.Base(name), nil
}

// ReadFile implements filesys.FileSystem.
func (r *recorder) ReadFile(name string) (content []byte, err error) {
	below, inside := r.relative(name)
	if !inside {
		return nil, r.outside(name)
	}
	content = r.generated
	if name != r.generatedName {
		content, err = r.FileSystem.ReadFile(name)
	}
	if err == nil || !r.IsDir(name) { // kustomize tries each folder as a file first
		r.record(name)
	}
	if err != nil {
		return nil, err
	}
	r.last, r.loaded[below] = name, true
	if r.resources[below] && values.Explodes(string(content), maxMemory) {
		return nil, errExplodes
	}
	if r.leavesOut != nil && !r.resources[below] && joining.Match(content) {
		r.joins = true
	}
	if slices.Contains(konfig.RecognizedKustomizationFileNames(), filepath.Base(name)) {
		return r.narrowed(content, filepath.Dir(name)), nil
	}
	return content, nil
}

// resourcesOf returns the resources that a folder lists. A file has none.
func (r *recorder) resourcesOf(folder string) []string {
	if !r.IsDir(folder) {
		return nil
	}
	name := r.kustomizationIn(folder)
	if filepath.Dir(r.generatedName) == folder {
		name = r.generatedName
	}
	var k types.Kustomization
	content, _ := r.ReadFile(name) // the build reports a fault
	_ = k.Unmarshal(content)
	k.FixKustomization()
	return k.Resources
}

// narrowed drops from a kustomization file its remote bases, so that the rest can be built, and what belongs to other parts.
func (r *recorder) narrowed(content []byte, folder string) []byte {
	var k types.Kustomization
	if err := k.Unmarshal(content); err != nil {
		return content // kustomize says why
	}
	r.ownSchema = r.ownSchema || len(k.OpenAPI) > 0
	k.FixKustomization()
	isRemote := func(name string) bool {
		return remoteAddress.MatchString(name) && !r.Exists(filepath.Join(folder, name))
	}
	for _, name := range k.Resources {
		if below, inside := r.relative(filepath.Join(folder, name)); inside {
			r.resources[below] = true
		}
	}
	isLeftOut := func(name string) bool {
		return isRemote(name) || r.leavesOut != nil && r.leavesOut(entry{folder, name})
	}
	r.remoteComponent = r.remoteComponent || slices.ContainsFunc(k.Components, isRemote)
	r.remote = r.remote || r.remoteComponent || slices.ContainsFunc(k.Resources, isRemote)
	count := len(k.Resources) + len(k.Components)
	k.Resources, k.Components = slices.DeleteFunc(k.Resources, isLeftOut), slices.DeleteFunc(k.Components, isRemote)
	if len(k.Resources)+len(k.Components) == count {
		return content
	}
	if len(k.Resources) == 0 && k.SortOptions == nil { // kustomize refuses a file that says nothing, and this changes no object
		k.SortOptions = &types.SortOptions{Order: types.FIFOSortOrder}
	}
	local, _ := yaml.Marshal(k) // it has just been decoded
	return local
}
