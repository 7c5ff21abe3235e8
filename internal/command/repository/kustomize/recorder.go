package kustomize

import (
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/yaml"
)

// remoteAddress fits what kustomize fetches: a URL, or one of Git's short forms.
var remoteAddress = regexp.MustCompile(`(?i)^(git::|gh:|[a-z]+://|[\w.-]+@[\w.-]+[:/]|github\.com[:/])`)

// errOutside is the error of a path that leaves the artifact, where Flux fails too.
type errOutside struct{}

func (errOutside) Error() string { return "it is outside the repository" }

// recorder is the files of one build. It keeps kustomize inside the artifact, which has no symbolic
// links, notes what is read, and leaves remote bases out. kustomize's loader calls only the methods here.
type recorder struct {
	filesys.FileSystem
	top string
	// generated takes the place of the file of that name.
	generated     []byte
	generatedName string

	read      map[string]bool
	resources []string
	// last is the file that was read last, and lastKustomization the same among kustomization files.
	last, lastKustomization string
	// These say what the kustomization files have held.
	remote, remoteComponent, ownSchema bool
}

func newRecorder(top string) *recorder {
	return &recorder{FileSystem: filesys.MakeFsOnDisk(), top: top, read: map[string]bool{}}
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

func (r *recorder) hasKustomization(folder string) (found bool) {
	for _, base := range konfig.RecognizedKustomizationFileNames() {
		name := filepath.Join(folder, base)
		if r.record(name); r.Exists(name) {
			found, r.last = true, name
		}
	}
	return found
}

// CleanedAbs implements filesys.FileSystem.
func (r *recorder) CleanedAbs(name string) (filesys.ConfirmedDir, string, error) {
	if _, inside := r.relative(name); !inside {
		return "", "", errOutside{}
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
	if _, inside := r.relative(name); !inside {
		return nil, errOutside{}
	}
	if content = r.generated; name != r.generatedName {
		content, err = r.FileSystem.ReadFile(name)
	}
	if err == nil || !r.IsDir(name) { // kustomize tries each folder as a file first
		r.record(name)
	}
	if err != nil {
		return nil, err
	}
	if r.last = name; slices.Contains(konfig.RecognizedKustomizationFileNames(), filepath.Base(name)) {
		r.lastKustomization = name
		return r.withoutRemotes(content, filepath.Dir(name)), nil
	}
	return content, nil
}

// withoutRemotes drops the remote bases of a kustomization file, so that the rest can be built.
func (r *recorder) withoutRemotes(content []byte, folder string) []byte {
	var k types.Kustomization
	if k.Unmarshal(content) != nil {
		return content // kustomize says why
	}
	r.ownSchema = r.ownSchema || len(k.OpenAPI) > 0
	k.FixKustomization()
	isRemote := func(entry string) bool {
		return remoteAddress.MatchString(entry) && !r.Exists(filepath.Join(folder, entry))
	}
	for _, entry := range k.Resources {
		if below, inside := r.relative(filepath.Join(folder, entry)); inside {
			r.resources = append(r.resources, below)
		}
	}
	remoteComponent := slices.ContainsFunc(k.Components, isRemote)
	if !remoteComponent && !slices.ContainsFunc(k.Resources, isRemote) {
		return content
	}
	r.remote, r.remoteComponent = true, r.remoteComponent || remoteComponent
	k.Resources, k.Components = slices.DeleteFunc(k.Resources, isRemote), slices.DeleteFunc(k.Components, isRemote)
	if k.CheckEmpty() != nil {
		k.Namespace = "_placeholder" // kustomize refuses a file that says nothing, and this changes no object
	}
	local, _ := yaml.Marshal(k) // it has just been decoded
	return local
}
