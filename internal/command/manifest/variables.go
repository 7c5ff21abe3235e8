package manifest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/envsubst"
	"sigs.k8s.io/yaml"

	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// Why a part of the input is not what will reach the cluster.
const (
	Encrypted   = "it is encrypted with SOPS"
	Substituted = "it has a ${VAR}, which Flux may substitute"
)

// Masked is what flux build prints in place of encrypted data.
const Masked = "**SOPS**"

var (
	variable = regexp.MustCompile(`\$\{[#A-Za-z_]`)
	// expression finds a variable that has no other inside it, with the dollars before it and its name.
	expression = regexp.MustCompile(`(\$+)\{#?([A-Za-z_]\w*)[^{}]*\}`)
)

// whyUnknown says why Flux may apply something other than this text, or returns "".
func (o *Manifest) whyUnknown(content string) string {
	switch {
	case isEncrypted(content):
		return Encrypted
	case values.HasPlaceholder(content):
		return Substituted
	case !o.filled && o.TakesVariables() && variable.MatchString(content):
		return Substituted
	}
	return ""
}

func isEncrypted(content string) bool {
	return strings.Contains(content, "ENC[AES256_GCM,") || strings.Contains(content, Masked)
}

// IsUnknown reports whether a text of an object whose variables are filled in is still not what Flux applies.
func IsUnknown(content string) bool { return isEncrypted(content) || values.HasPlaceholder(content) }

// TakesVariables reports whether a substitution could change the object.
func (o *Manifest) TakesVariables() bool {
	const key = KustomizeGroup + "/substitute"
	return o.Metadata.Labels[key] != "disabled" && o.Metadata.Annotations[key] != "disabled" && o.hasDollar
}

// placeholdersKeepShape reports whether a key can be merged with its placeholders in it. It
// cannot if one stands for several entries, so that the YAML is sound only without it.
func placeholdersKeepShape(content string) bool {
	parses := func(content string) bool {
		return !values.Explodes(content, parseBudget) && yaml.Unmarshal([]byte(content), new(map[string]any)) == nil
	}
	return values.HasPlaceholder(content) && (parses(content) || !parses(values.WithoutPlaceholders(content)))
}

// Variables are those of a Kustomization, as far as they are known.
type Variables struct {
	Values map[string]string
	// Unknown reports whether a variable's value is not known. It gets a placeholder.
	Unknown func(name string) bool
	// Uncertain means that it is not known whether Flux substitutes at all. Then not even $${NAME} is known.
	Uncertain bool
}

// Filled is an object with its variables filled in.
type Filled struct {
	*Manifest
	// Texts has what each variable became, in each of its places: ${NAME:0:8} is not its whole value.
	Texts map[string][]string
	// Unknown lists the variables that have a placeholder, and Unset those that have no value and no default, and are left empty.
	Unknown, Unset []string
}

// Fill substitutes variables as kustomize-controller does: in the object's YAML, which it
// has written anew, so that quotes round a variable are lost. The error quotes no value.
func (o *Manifest) Fill(vars Variables) (Filled, error) {
	f := Filled{Texts: map[string][]string{}}
	document, err := yaml.JSONToYAML(o.JSON)
	if err != nil {
		return f, err
	}
	filled := f.withPlaceholders(string(document), vars)
	if !vars.Uncertain {
		if sizeWith(filled, vars) > MaxInput {
			return f, errors.New("with its variables it is too large")
		}
		filled, err = f.substitute(filled, vars)
		if err != nil {
			return f, fmt.Errorf("a ${...} in it is malformed (%w); write $${ for a plain ${", err)
		}
	}
	next := *o
	next.YAML = append(slices.Clip(o.YAML), filled)
	if values.Explodes(filled, parseBudget) {
		return f, errors.New("with its variables it is too large to parse")
	}
	next.JSON, err = yaml.YAMLToJSON([]byte(filled))
	if err != nil {
		return f, errors.New("with its variables it is not valid YAML")
	}
	f.Manifest, err = next.AsWritten()
	if err != nil {
		// The error may name the object, and so quote a variable.
		return f, fmt.Errorf("with its variables, %w", cmp.Or(errors.Unwrap(err), errors.New("its name or namespace is not valid")))
	}
	return f, nil
}

// withPlaceholders replaces each use of an unknown variable as a whole, so that no ${NAME:0:8} cuts a placeholder.
func (f *Filled) withPlaceholders(document string, vars Variables) string {
	const maxNesting = 4
	for range maxNesting {
		document = expression.ReplaceAllStringFunc(document, func(use string) string {
			match := expression.FindStringSubmatch(use)
			dollars, name := match[1], match[2]
			isEscaped := len(dollars)%2 == 0
			if !vars.Uncertain && (isEscaped || !vars.Unknown(name)) {
				return use
			}
			f.Unknown = withName(f.Unknown, name)
			return dollars[1:] + values.Placeholder(name)
		})
	}
	return document
}

// sizeWith returns about how long a document is with its variables.
func sizeWith(document string, vars Variables) int {
	size := len(document)
	for _, match := range expression.FindAllStringSubmatch(document, -1) {
		size += len(vars.Values[match[2]])
	}
	return size
}

func (f *Filled) substitute(document string, vars Variables) (_ string, err error) {
	defer func() {
		if recover() != nil { // the library does not check every range
			err = errors.New("it cannot be evaluated")
		}
	}()
	for _, match := range expression.FindAllStringSubmatch(document, -1) {
		dollars, name := match[1], match[2]
		if len(dollars)%2 == 0 {
			continue
		}
		// Only the library knows which forms have a default. It fails on the others.
		became, err := envsubst.Eval(match[0][len(dollars)-1:], func(string) (string, bool) { value, set := vars.Values[name]; return value, set })
		if _, set := vars.Values[name]; set {
			f.Texts[name] = withName(f.Texts[name], became)
		} else if err != nil {
			f.Unset = withName(f.Unset, name)
		}
	}
	return envsubst.Eval(document, func(name string) (string, bool) {
		if vars.Unknown(name) { // it has another variable inside it
			f.Unknown = withName(f.Unknown, name)
			return values.Placeholder(name), true
		} else if value, set := vars.Values[name]; set {
			f.Texts[name] = withName(f.Texts[name], value)
		}
		return vars.Values[name], true
	})
}

func withName(names []string, name string) []string {
	if slices.Contains(names, name) {
		return names
	}
	return append(names, name)
}

// AsWritten returns the object as it is if nothing more is substituted in it.
func (o *Manifest) AsWritten() (*Manifest, error) {
	next := *o
	next.filled = true
	return next.parse(o.Key.Namespace)
}

// Edited returns the object with an edit of its JSON.
func (o *Manifest) Edited(edit func(object map[string]any)) (*Manifest, error) {
	var object map[string]any
	decoder := json.NewDecoder(bytes.NewReader(o.JSON))
	decoder.UseNumber()
	err := decoder.Decode(&object)
	if err != nil {
		return nil, err
	}
	edit(object)
	next := *o
	next.JSON, err = json.Marshal(object)
	if err != nil {
		return nil, err
	}
	return next.parse(o.Key.Namespace)
}
