package charts

import (
	"encoding/base64"
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"
)

// dockerLogin returns the login that a .dockerconfigjson has for HOST/REPOSITORY, or two empty strings.
// With patterns, a key is read as the kubelet reads it: it may have a path and wildcards. Otherwise only its host counts.
func dockerLogin(config []byte, repository string, patterns bool) (user, password string) {
	var decoded struct {
		Auths map[string]struct {
			Auth     string `json:"auth"`
			Username string `json:"username"`
			Password string `json:"password"`
		} `json:"auths"`
	}
	if err := json.Unmarshal(config, &decoded); err != nil {
		return "", ""
	}
	host, name := splitRegistry(repository)
	best := -1
	for _, key := range slices.Sorted(maps.Keys(decoded.Auths)) {
		keyHost, keyPath := splitRegistry(key)
		fits := keyHost == host
		if patterns {
			// A wildcard stands for one label of the host, as it does for one folder of a path.
			hostFits, _ := path.Match(strings.ReplaceAll(keyHost, ".", "/"), strings.ReplaceAll(host, ".", "/"))
			fits = hostFits && strings.HasPrefix(name, keyPath)
		}
		if !fits || len(keyPath) < best {
			continue
		}
		entry := decoded.Auths[key]
		best, user, password = len(keyPath), entry.Username, entry.Password
		joined, err := base64.StdEncoding.DecodeString(entry.Auth)
		if err == nil && entry.Auth != "" {
			user, password, _ = strings.Cut(string(joined), ":")
		}
	}
	return user, password
}

// splitRegistry returns the host and path of a repository or of a key, each in one spelling.
func splitRegistry(address string) (host, name string) {
	address = strings.TrimPrefix(strings.TrimPrefix(address, "https://"), "http://")
	host, name, _ = strings.Cut(address, "/")
	first, rest, _ := strings.Cut(name, "/")
	if first == "v1" || first == "v2" { // the version of the registry's API
		name = rest
	}
	if host == "index.docker.io" {
		host = "docker.io"
	}
	return host, name
}
