package workload

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// maxInputs is how many inputs of one container we keep.
const maxInputs = 32

// StartupKey is a key that a container reads once, when it starts: into its environment, or as a file mounted with subPath.
type StartupKey struct {
	source.ID
	// Key may be source.AllKeys.
	Key string
}

// Inputs returns each of them once, with the start of the oldest running container that has read it.
func (w *Workload) Inputs() (inputs []StartupKey, readAt map[StartupKey]time.Time) {
	readAt = map[StartupKey]time.Time{}
	for _, pod := range w.current() {
		for _, c := range slices.DeleteFunc(slices.Clone(pod.Containers), func(c Container) bool { return c.Started.IsZero() }) {
			for _, input := range c.Inputs {
				input.Namespace = w.Namespace
				at, known := readAt[input]
				if !known {
					inputs = append(inputs, input)
				}
				if !known || c.Started.Before(at) {
					readAt[input] = c.Started
				}
			}
		}
	}
	return inputs, readAt
}

// podSpec is the part of a pod's spec that names ConfigMaps and Secrets.
type podSpec struct {
	Containers     []containerSpec `json:"containers"`
	InitContainers []containerSpec `json:"initContainers"`
	Volumes        []struct {
		Name      string `json:"name"`
		ConfigMap files  `json:"configMap"`
		Secret    files  `json:"secret"`
		Projected struct {
			Sources []struct {
				ConfigMap files `json:"configMap"`
				Secret    files `json:"secret"`
			} `json:"sources"`
		} `json:"projected"`
	} `json:"volumes"`
}

type containerSpec struct {
	Name string `json:"name"`
	Env  []struct {
		ValueFrom struct {
			ConfigMap reference `json:"configMapKeyRef"`
			Secret    reference `json:"secretKeyRef"`
		} `json:"valueFrom"`
	} `json:"env"`
	EnvFrom []struct {
		ConfigMap reference `json:"configMapRef"`
		Secret    reference `json:"secretRef"`
	} `json:"envFrom"`
	VolumeMounts []struct {
		Name        string `json:"name"`
		SubPath     string `json:"subPath"`
		SubPathExpr string `json:"subPathExpr"`
	} `json:"volumeMounts"`
}

type reference struct {
	Name string `json:"name"`
	Key  string `json:"key"`
}

// files is a ConfigMap or a Secret in a volume.
type files struct {
	Name       string `json:"name"`
	SecretName string `json:"secretName"`
	Items      []struct {
		Key  string `json:"key"`
		Path string `json:"path"`
	} `json:"items"`
}

// at returns the key that a subPath mounts, or all keys if that names no single one.
func (f files) at(subPath string) reference {
	ref := reference{Name: cmp.Or(f.Name, f.SecretName)}
	if len(f.Items) == 0 {
		ref.Key = subPath
	}
	for _, item := range f.Items {
		if item.Path == subPath {
			ref.Key = item.Key
		}
	}
	return ref
}

// InputsOf returns what the containers of a pod read only at their start, given its spec as JSON decodes it. The inputs have no namespace.
func InputsOf(spec any) (inputs []StartupKey) {
	var s podSpec
	encoded, _ := json.Marshal(spec)
	_ = json.Unmarshal(encoded, &s) // a field of the wrong type is passed over
	for _, c := range slices.Concat(s.Containers, s.InitContainers) {
		inputs = append(inputs, s.inputsOf(c.Name)...)
	}
	return inputs
}

// inputsOf returns what a container reads only at its start. The kubelet keeps any other mounted file up to date.
func (s *podSpec) inputsOf(container string) (inputs []StartupKey) {
	add := func(configMap, secret reference) {
		kind, ref := source.ConfigMap, configMap
		if secret.Name != "" {
			kind, ref = source.Secret, secret
		}
		if ref.Name != "" && len(inputs) < maxInputs {
			inputs = append(inputs, StartupKey{source.ID{Kind: kind, Name: text.Clip(ref.Name)}, text.Clip(ref.Key)})
		}
	}
	for _, c := range slices.Concat(s.Containers, s.InitContainers) {
		if c.Name != container {
			continue
		}
		for _, from := range c.EnvFrom {
			add(from.ConfigMap, from.Secret)
		}
		for _, mount := range c.VolumeMounts {
			for _, volume := range s.Volumes {
				if volume.Name != mount.Name || cmp.Or(mount.SubPath, mount.SubPathExpr) == "" {
					continue
				}
				add(volume.ConfigMap.at(mount.SubPath), volume.Secret.at(mount.SubPath))
				for _, from := range volume.Projected.Sources {
					add(from.ConfigMap.at(mount.SubPath), from.Secret.at(mount.SubPath))
				}
			}
		}
		for _, env := range c.Env {
			add(env.ValueFrom.ConfigMap, env.ValueFrom.Secret)
		}
	}
	return inputs
}
