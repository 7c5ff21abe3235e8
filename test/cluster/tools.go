package cluster

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
)

// Root returns the top of the repository, which must hold the working directory.
func Root() (string, error) {
	dir, err := os.Getwd()
	for ; err == nil; dir = filepath.Dir(dir) {
		if _, missing := os.Stat(filepath.Join(dir, "tools", "get")); missing == nil {
			return dir, nil
		}
		if dir == filepath.Dir(dir) {
			err = errors.New("run this from inside the values-watcher repository")
		}
	}
	return "", err
}

// Tool returns the path of something that tools/get knows, getting it if need be.
func Tool(name string) (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	get := exec.Command(filepath.Join(root, "tools", "get"), name)
	get.Stderr = os.Stderr
	path, err := get.Output()
	if err != nil {
		return "", fmt.Errorf("tools/get %s: %w", name, err)
	}
	return strings.TrimSpace(string(path)), nil
}

// BuildWatcher builds values-watcher into dir, with the race detector if the caller has it.
// If $VALUES_WATCHER is the path of a program of that name, it returns that, which spares each package of tests its own.
func BuildWatcher(dir string) (string, error) {
	if given := os.Getenv("VALUES_WATCHER"); given != "" {
		return given, nil
	}
	root, err := Root()
	if err != nil {
		return "", err
	}
	binary := filepath.Join(dir, "values-watcher")
	args, cgo := []string{"build", "-ldflags=-w", "-o", binary}, "0"
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args, cgo = append(args, "-race"), "1"
	}
	build := exec.Command("go", append(args, "./cmd/values-watcher")...)
	build.Dir, build.Env = root, append(os.Environ(), "CGO_ENABLED="+cgo)
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build values-watcher: %w\n%s", err, output)
	}
	return binary, nil
}
