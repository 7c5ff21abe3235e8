package main

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"sigs.k8s.io/yaml"
)

type values = map[string]any

// readValues reads NAME.KIND.yaml from beside a chart. It returns nil if there is no such file.
func (s *stage) readValues(c chart, kind string) (read values) {
	path := filepath.Join(c.folder, c.name+"."+kind+".yaml")
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	s.must(err)
	if err := yaml.Unmarshal(content, &read); err != nil {
		s.Fatalf("%s: %v", path, err)
	}
	return read
}

// encode returns JSON, which is YAML on one line.
func (s *stage) encode(v values) []byte {
	if v == nil {
		return []byte("{}")
	}
	encoded, err := json.Marshal(v)
	s.must(err)
	return encoded
}
