package workload

import (
	"cmp"
	"slices"

	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// maxInputs is how many inputs of one container we keep.
const maxInputs = 32

// podSpec is the part of a pod's spec that names ConfigMaps and Secrets.
type podSpec struct {
	Containers     []containerSpec `json:"containers"`
	InitContainers []containerSpec `json:"initContainers"`
	Volumes        []struct {
		Name      string    `json:"name"`
		ConfigMap reference `json:"configMap"`
		Secret    struct {
			SecretName string `json:"secretName"`
		} `json:"secret"`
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

// inputsOf returns what a container reads only at its start. The kubelet keeps any other mounted file up to date.
func (s *podSpec) inputsOf(container string) (inputs []Input) {
	add := func(configMap, secret reference) {
		kind, ref := source.ConfigMap, configMap
		if secret.Name != "" {
			kind, ref = source.Secret, secret
		}
		if ref.Name != "" && len(inputs) < maxInputs {
			inputs = append(inputs, Input{source.ID{Kind: kind, Name: text.Clip(ref.Name)}, text.Clip(ref.Key)})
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
				if volume.Name == mount.Name && cmp.Or(mount.SubPath, mount.SubPathExpr) != "" {
					add(volume.ConfigMap, reference{Name: volume.Secret.SecretName})
				}
			}
		}
		for _, env := range c.Env {
			add(env.ValueFrom.ConfigMap, env.ValueFrom.Secret)
		}
	}
	return inputs
}
