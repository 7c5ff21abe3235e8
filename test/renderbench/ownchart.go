package main

import (
	"embed"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"sigs.k8s.io/yaml"
)

// ownFiles has the chart shop, without Chart.yaml and the CRD, and its values beside it.
//
//go:embed all:testdata
var ownFiles embed.FS

const ownMetadata = `apiVersion: v2
name: shop
description: A made-up application of several services
kubeVersion: ">=1.28.0-0"
version: 1.%[1]d.0
appVersion: 3.%[1]d.2
`

// writeOwnChart writes a folder such as -charts takes, with two versions of shop. They differ in their images, labels and CRD.
func (s *stage) writeOwnChart(crdSections int) (folder string) {
	files, err := fs.Sub(ownFiles, "testdata")
	s.must(err)
	folder = filepath.Join(s.dir, "own")
	s.must(os.CopyFS(folder, files))
	s.must(os.CopyFS(filepath.Join(folder, "shop-next"), os.DirFS(filepath.Join(folder, "shop"))))
	for minor, name := range []string{"shop", "shop-next"} {
		crd, err := yaml.Marshal(storefrontCRD(crdSections + minor))
		s.must(err)
		s.write(filepath.Join("own", name, "Chart.yaml"), fmt.Appendf(nil, ownMetadata, minor))
		s.write(filepath.Join("own", name, "templates", "crd.yaml"), fmt.Appendf(nil, "{{- if .Values.crds.install }}\n%s{{- end }}\n", crd))
	}
	return folder
}

// storefrontCRD returns a CRD that is mostly descriptions, as an operator's is. Each section adds about 10 KB.
func storefrontCRD(sections int) values {
	spec := values{}
	for i := range sections {
		name := fmt.Sprintf("section%d", i)
		spec[name] = objectSchema(name, 1)
	}
	schema := values{"type": "object", "properties": values{"spec": values{"type": "object", "properties": spec}}}
	return values{
		"apiVersion": "apiextensions.k8s.io/v1",
		"kind":       "CustomResourceDefinition",
		"metadata":   values{"name": "storefronts.shop.example.com"},
		"spec": values{
			"group":    "shop.example.com",
			"scope":    "Namespaced",
			"names":    values{"kind": "Storefront", "plural": "storefronts"},
			"versions": []values{{"name": "v1", "served": true, "storage": true, "schema": values{"openAPIV3Schema": schema}}},
		},
	}
}

func objectSchema(path string, depth int) values {
	const description = "Sets %s.%s for each page of the storefront.\nIf it is left out, the operator takes the value of the enclosing section."
	properties := values{}
	for field, kind := range map[string]string{"name": "string", "mode": "string", "enabled": "boolean", "weight": "integer", "timeout": "string", "retries": "integer"} {
		properties[field] = values{"type": kind, "description": fmt.Sprintf(description, path, field)}
	}
	if depth > 0 {
		for _, field := range []string{"cache", "routing", "search", "session"} {
			properties[field] = objectSchema(path+"."+field, depth-1)
		}
	}
	return values{"type": "object", "required": []string{"name"}, "properties": properties}
}
