package manifest

import (
	"encoding/json"
	"fmt"
)

// addNamespace keeps a Namespace's labels and annotations, which may be settings for its releases.
func (s *Set) addNamespace(object json.RawMessage) error {
	var namespace struct {
		Metadata Metadata `json:"metadata"`
	}
	if err := decode(object, &namespace); err != nil {
		return fmt.Errorf("the Namespace: %w", err)
	}
	if s.Namespaces == nil {
		s.Namespaces = map[string]Metadata{}
	}
	s.Namespaces[namespace.Metadata.Name] = namespace.Metadata
	return nil
}
