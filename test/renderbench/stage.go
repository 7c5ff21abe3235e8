package main

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/values-watcher/values-watcher/test/harness"
)

// stage is the folder and the programs of one run. Its methods end the run if they fail.
type stage struct {
	harness.T
	dir, program, helm string
	// url is that of the Helm repository.
	url string
}

func newStage(t harness.T) *stage {
	s := &stage{T: t}
	var err error
	s.dir, err = os.MkdirTemp("", "renderbench-")
	s.must(err)
	t.Cleanup(func() { _ = os.RemoveAll(s.dir) })
	return s
}

func (s *stage) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatalf("%v", err)
	}
}

// write puts a file into the stage's folder, and returns its path.
func (s *stage) write(name string, content []byte) string {
	path := filepath.Join(s.dir, name)
	s.must(os.MkdirAll(filepath.Dir(path), 0o700))
	s.must(os.WriteFile(path, content, 0o600))
	return path
}

// command is a program with its arguments.
type command struct {
	args []string
	// releases is how many the command must report on as rendered. It is 0 for Helm.
	releases int
}

func (s *stage) helmCommand(args ...string) command {
	return command{args: append([]string{s.helm}, args...)}
}

// process is one run of a command.
type process struct {
	*exec.Cmd
	command        command
	stdout, stderr bytes.Buffer
}

// start gives a command a home and a cache in the stage's folder, so that none of the user's settings count.
func (s *stage) start(c command) *process {
	p := &process{Cmd: exec.CommandContext(s.Context(), c.args[0], c.args[1:]...), command: c}
	p.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + filepath.Join(s.dir, "home"), "XDG_CACHE_HOME=" + filepath.Join(s.dir, "cache")}
	p.Stdout, p.Stderr = &p.stdout, &p.stderr
	s.must(p.Start())
	return p
}

// mustHaveWorked takes the error of the process's Wait.
func (s *stage) mustHaveWorked(p *process, err error) {
	if err != nil {
		s.Fatalf("%s: %v\n%s", p, err, &p.stderr)
	}
	if p.command.releases > 0 {
		s.checkReport(p.command, p.stdout.Bytes())
	}
}

func (s *stage) output(c command) []byte {
	p := s.start(c)
	s.mustHaveWorked(p, p.Wait())
	return p.stdout.Bytes()
}
