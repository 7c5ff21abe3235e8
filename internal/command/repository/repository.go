// Package repository gives the files of a Git repository as Flux's sources would serve them, in the work
// tree or at a commit, and has their folders built. It runs git only to list and read files, and changes none.
package repository

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/values-watcher/values-watcher/internal/command/once"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

const (
	// maxCommit is the most that is read of one commit, in all files together.
	maxCommit = 1 << 30
	// These are the modes that Git gives a submodule and a symbolic link.
	modeSubmodule, modeLink = "160000", "120000"
)

var errTooLarge = fmt.Errorf("its files take more than %d MiB", maxCommit>>20)

// Repository is a Git work tree. It is safe for concurrent use.
type Repository struct {
	// Path is the folder that it was opened at, below its top.
	Path string

	ctx     context.Context
	top     string
	builder Builder
	// scratch holds the copies that are built.
	scratch string
	builds  once.Map[string, *builds]
}

// Open finds the repository that a folder is in. Close must be called.
func Open(ctx context.Context, folder string, builder Builder) (*Repository, error) {
	if info, err := os.Stat(folder); err != nil {
		return nil, err
	} else if !info.IsDir() {
		return nil, fmt.Errorf("%s is a file; name the folder that Flux applies, or pass the file with -f", text.Name(folder))
	}
	r := &Repository{ctx: ctx, top: folder, builder: builder}
	out, err := r.git("rev-parse", "--show-toplevel", "--show-prefix")
	if errors.Is(err, exec.ErrNotFound) {
		return nil, errors.New("it needs git, which is not on the PATH")
	} else if err != nil {
		return nil, fmt.Errorf("%s must be in a Git work tree: %w", text.Name(folder), err)
	}
	top, prefix, _ := strings.Cut(strings.TrimSuffix(string(out), "\n"), "\n")
	r.top, r.Path = top, Clean(prefix)
	scratch, err := os.MkdirTemp("", "values-watcher-")
	if err != nil {
		return nil, err
	}
	r.scratch, err = filepath.EvalSymlinks(scratch) // kustomize names files by their real paths
	return r, err
}

// Close removes the copies.
func (r *Repository) Close() { _ = os.RemoveAll(r.scratch) }

func (r *Repository) command(args ...string) *exec.Cmd {
	return exec.CommandContext(r.ctx, "git", append([]string{"-C", r.top}, args...)...) //nolint:gosec // no argument is taken for an option
}

func (r *Repository) git(args ...string) ([]byte, error) {
	out, err := r.command(args...).Output()
	if failed, ok := errors.AsType[*exec.ExitError](err); ok && len(failed.Stderr) > 0 {
		err = errors.New(strings.TrimPrefix(text.Line(string(failed.Stderr)), "fatal: "))
	}
	return out, err
}

// WorkTree returns the commit that "git add --all" would lead to.
func (r *Repository) WorkTree() (*Commit, error) {
	listing, err := r.git("ls-files", "-z", "--stage", "-t", "--cached", "--others", "--exclude-standard")
	if err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(r.top)
	if err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }()
	c, sparse := newCommit(r), map[string]string{}
	for entry := range strings.SplitSeq(strings.TrimSuffix(string(listing), "\x00"), "\x00") {
		// A tracked file is "TAG MODE HASH STAGE\tNAME", and another "? NAME".
		name, untracked := strings.CutPrefix(entry, "? ")
		header, rest, found := strings.Cut(entry, "\t")
		var tag, mode, hash string
		if found && !untracked {
			fields := strings.Fields(header)
			tag, mode, hash, name = fields[0], fields[1], fields[2], rest
		}
		info, err := root.Lstat(filepath.FromSlash(name))
		switch {
		case mode == modeSubmodule:
			c.submodules[name] = hash
		case tag == "S" && errors.Is(err, fs.ErrNotExist) && mode != modeLink: // a sparse checkout leaves it out
			sparse[name] = hash
		case errors.Is(err, fs.ErrPermission):
			return nil, err
		case err == nil && info.Mode().IsRegular(): // source-controller drops symbolic links
			if err := c.add(name, info.Size(), func() ([]byte, error) { return root.ReadFile(filepath.FromSlash(name)) }); err != nil {
				return nil, err
			}
		}
	}
	return c, r.readBlobs(c, sparse)
}

// At returns the commit that a ref names.
func (r *Repository) At(ref string) (*Commit, error) {
	id, err := r.resolve(ref)
	if err != nil {
		return nil, fmt.Errorf("Git has no commit %s here; a shallow clone must fetch it first", text.Name(ref)) //nolint:staticcheck // Git is a name
	}
	listing, err := r.git("ls-tree", "-r", "-z", id)
	if err != nil {
		return nil, err
	}
	c, blobs := newCommit(r), map[string]string{}
	for entry := range strings.SplitSeq(string(listing), "\x00") {
		header, name, _ := strings.Cut(entry, "\t") // MODE TYPE HASH
		fields := strings.Fields(header)
		switch {
		case !filepath.IsLocal(name) || fields[0] == modeLink:
		case fields[0] == modeSubmodule:
			c.submodules[name] = fields[2]
		default:
			blobs[name] = fields[2]
		}
	}
	return c, r.readBlobs(c, blobs)
}

// Behind returns the commit at which HEAD has left a ref, if that has since moved on. It is "" otherwise, or if a shallow clone cannot tell.
func (r *Repository) Behind(ref string) string {
	id, _ := r.resolve(ref)
	common, _ := r.git("merge-base", "HEAD", id)
	if forkPoint := string(bytes.TrimSpace(common)); forkPoint != id {
		return forkPoint
	}
	return ""
}

func (r *Repository) resolve(ref string) (id string, err error) {
	out, err := r.git("rev-parse", "--verify", "--quiet", "--end-of-options", ref+"^{commit}")
	return string(bytes.TrimSpace(out)), err
}

// readBlobs adds files to a commit, given the hash of each.
func (r *Repository) readBlobs(c *Commit, hashes map[string]string) error {
	if len(hashes) == 0 {
		return nil
	}
	var names []string
	var request strings.Builder
	for name, hash := range hashes {
		names = append(names, name)
		request.WriteString(hash + "\n")
	}
	cmd := r.command("cat-file", "--batch", "--buffer")
	cmd.Stdin = strings.NewReader(request.String())
	pipe, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }() // it has said all that is wanted
	answers := bufio.NewReaderSize(pipe, 1<<16)
	for _, name := range names {
		header, _ := answers.ReadString('\n') // HASH TYPE SIZE
		size, err := strconv.ParseInt(strings.TrimSpace(header[strings.LastIndex(header, " ")+1:]), 10, 64)
		if err != nil {
			return fmt.Errorf("git cannot read %s", text.Name(name))
		}
		err = c.add(name, size, func() ([]byte, error) {
			content := make([]byte, size+1) // a line break follows
			_, err := io.ReadFull(answers, content)
			return content[:size], err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
