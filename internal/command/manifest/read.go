// Package manifest reads the input of diff: manifests, as they are typed or as kustomize has built them.
// No error quotes a manifest, which may hold a Secret.
package manifest

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/values-watcher/values-watcher/internal/flux/values"
)

const (
	// MaxInput is the most that is read, in all files together.
	MaxInput = 64 << 20
	// parseBudget is the memory that one document may need.
	parseBudget = 1 << 30
)

// lineBreaks is for the splitter, which unlike YAML knows no lone CR, and would drop all but the first document.
var lineBreaks = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// ErrEmpty is the error of an input with no document, as when the command before the pipe has failed. Read returns a Set with it.
var ErrEmpty = errors.New("the input holds no manifest; in a directory, only .yaml, .yml and .json files are read")

// Set is what the input holds.
type Set struct {
	Objects map[Ref]*Manifest
	// Notes says what was left out. They are not yet safe for a terminal.
	Notes []string

	namespace string
	left      int64
	documents int
}

// Read reads files, directories with all below them, and "-" for stdin. An object with no namespace is in the one given.
func Read(paths []string, stdin io.Reader, namespace string) (*Set, error) {
	s := &Set{Objects: map[Ref]*Manifest{}, namespace: namespace, left: MaxInput}
	for _, path := range paths {
		var err error
		if path == "-" {
			err = s.readStream("standard input", stdin)
		} else {
			err = s.readPath(path)
		}
		if err != nil {
			return nil, err
		}
	}
	if s.documents == 0 {
		return s, ErrEmpty
	}
	return s, nil
}

func (s *Set) readPath(root string) error {
	if info, err := os.Stat(root); err != nil || !info.IsDir() {
		return s.readFile(root)
	}
	return fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		path := filepath.Join(root, name)
		hidden := name != "." && strings.HasPrefix(filepath.Base(name), ".")
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", root, err)
		case hidden && entry.IsDir():
			return fs.SkipDir
		case entry.IsDir():
			return nil
		case hidden || !slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name))):
			return nil
		case strings.HasPrefix(entry.Name(), "kustomization."):
			s.Notes = append(s.Notes, path+": its patches, generators and namespace; use --path, or pipe in the output of kustomize build")
		}
		return s.readFile(path)
	})
}

func (s *Set) readFile(path string) error {
	file, err := os.Open(path) //nolint:gosec // the user has named it
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	return s.readStream(path, file)
}

func (s *Set) readStream(name string, stream io.Reader) error {
	raw, err := io.ReadAll(io.LimitReader(stream, s.left+1))
	s.left -= int64(len(raw))
	if s.left < 0 {
		return fmt.Errorf("%s: the input is larger than %d MiB; give diff a part of it", name, MaxInput>>20)
	}
	if err == nil {
		raw, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	// kubectl's own splitter and decoder, so that a manifest means here what it means there.
	documents := utilyaml.NewYAMLReader(bufio.NewReader(strings.NewReader(lineBreaks.Replace(string(raw)))))
	for line := 1; ; {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("%s: a --- after line %d has more on its line; start the document on the next", name, line-1)
		}
		if err := s.readDocument(string(document), name, line); err != nil {
			return err
		}
		line += strings.Count(string(document), "\n") + 1
	}
}

func (s *Set) readDocument(document, name string, line int) error {
	place := fmt.Sprintf("%s, line %d", name, line+preamble(document))
	if values.Explodes(document, parseBudget) {
		return fmt.Errorf("%s: the document is too large to parse, with its aliases and entries", place)
	}
	for decoder := utilyaml.NewYAMLOrJSONDecoder(strings.NewReader(document), 4096); ; {
		var object json.RawMessage
		if err := decoder.Decode(&object); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			// Blank lines give the document the line numbers of its file.
			if fault := values.YAMLFault(strings.Repeat("\n", line-1) + document); fault != "" {
				return fmt.Errorf("%s %s", name, fault)
			}
			return fmt.Errorf("%s: the document is not valid YAML or JSON", place)
		}
		if len(object) == 0 || string(object) == "null" {
			continue
		}
		s.documents++
		if err := s.add(object, "", position{Place: place, YAML: []string{document}}); err != nil {
			return fmt.Errorf("%s: %w", place, err)
		}
	}
}

// preamble counts the lines before a document's first field.
func preamble(document string) (lines int) {
	for line := range strings.Lines(document) {
		line = strings.TrimSpace(line)
		if line != "" && line[0] != '#' && !strings.HasPrefix(line, "---") {
			break
		}
		lines++
	}
	return lines
}
