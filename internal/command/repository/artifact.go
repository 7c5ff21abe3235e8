package repository

import (
	"crypto/sha256"
	"encoding/hex"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/fluxcd/pkg/sourceignore/gitignore"

	"github.com/values-watcher/values-watcher/internal/command/once"
)

// Artifact is the files that one source serves. It is safe for concurrent use.
type Artifact struct {
	commit *Commit
	files  map[string]*file
	// names are those of the files, sorted.
	names   []string
	folders map[string]bool
	// foreign has the folders that come from another repository, each with what is known of its version.
	foreign map[string]string
	// onDisk copies it into a folder, and returns that. Flux's generator reads only from disk.
	onDisk func() (string, error)
	charts once.Map[string, *Chart]
}

// newArtifact takes over the files, and drops those that are ignored.
func (c *Commit) newArtifact(files map[string]*file, foreign map[string]string, ignored gitignore.Matcher) *Artifact {
	a := &Artifact{commit: c, files: files, folders: map[string]bool{"": true}, foreign: foreign}
	for name := range files {
		folder := folderOf(name)
		if ignored.Match(strings.Split(name, "/"), false) {
			delete(files, name)
			for folder != "" && ignored.Match(strings.Split(folder, "/"), true) { // a folder that is not ignored itself stays, even empty
				folder = folderOf(folder)
			}
		}
		for ; !a.folders[folder]; folder = folderOf(folder) {
			a.folders[folder] = true
		}
	}
	a.names, a.onDisk = slices.Sorted(maps.Keys(files)), sync.OnceValues(a.write)
	return a
}

func (a *Artifact) write() (string, error) {
	top, err := os.MkdirTemp(a.commit.repository.scratch, "")
	if err != nil {
		return "", err
	}
	for _, folder := range slices.Sorted(maps.Keys(a.folders))[1:] { // a folder sorts before those in it
		if err := os.Mkdir(filepath.Join(top, folder), 0o700); err != nil {
			return "", err
		}
	}
	for name, f := range a.files {
		if err := os.WriteFile(filepath.Join(top, name), f.content, 0o600); err != nil {
			return "", err
		}
	}
	return top, nil
}

// FS returns the files, or nil if they cannot be had.
func (a *Artifact) FS() fs.FS {
	top, err := a.onDisk()
	if err != nil {
		return nil
	}
	return os.DirFS(top)
}

// below returns the names of a file, or of all files in a folder.
func (a *Artifact) below(name string) []string {
	if name == "" {
		return a.names
	} else if a.files[name] != nil {
		return []string{name}
	}
	from, _ := slices.BinarySearch(a.names, name+"/")
	to, _ := slices.BinarySearch(a.names, name+"0") // the character after the slash
	return a.names[from:to]
}

// digest is the same for two artifacts if they have the same at some paths, each a file or a folder.
func (a *Artifact) digest(paths ...string) string {
	sum := sha256.New()
	for _, at := range paths {
		if a.folders[at] {
			sum.Write([]byte(at + "/\x00"))
		}
		for _, name := range a.below(at) {
			sum.Write([]byte(name + "\x00"))
			sum.Write(a.files[name].sum[:])
		}
	}
	for _, folder := range a.foreignIn(paths) {
		sum.Write([]byte(folder + "\x00" + a.foreign[folder]))
	}
	return hex.EncodeToString(sum.Sum(nil))
}

// foreignIn returns the folders of other repositories that some paths reach into, or hold.
func (a *Artifact) foreignIn(paths []string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(a.foreign)), func(folder string) bool {
		return !slices.ContainsFunc(paths, func(at string) bool { return isBelow(at, folder) || isBelow(folder, at) })
	})
}

// inRepository returns the names that the files at some paths have in the repository.
func (a *Artifact) inRepository(paths []string) (names []string) {
	for _, at := range paths {
		for _, name := range a.below(at) {
			names = append(names, a.files[name].name)
		}
	}
	return names
}

// folderOf returns the folder that a path is in.
func folderOf(name string) string { return Clean(path.Dir(name)) }
