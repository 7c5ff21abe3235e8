package apply

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/values-watcher/values-watcher/internal/command/manifest"
	"github.com/values-watcher/values-watcher/internal/command/preview"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/text"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

var variableName = regexp.MustCompile(`^[_[:alpha:]][_[:alpha:][:digit:]]*$`)

// IsVariableName reports whether Flux takes a name for a variable.
func IsVariableName(name string) bool { return variableName.MatchString(name) }

// variable is one key of a source in substituteFrom, or one entry of substitute.
type variable struct {
	value string
	// unknown says why the value is not known, or is "". UnknownHash then changes whenever the value may.
	unknown, unknownHash string
	// secret means that it is a Secret's, or made of one. InInput means that the input spells it out.
	secret, inInput bool
	// overridable says why a later source that may override it is unread, or is "".
	overridable string
}

// variables are those of one Kustomization.
type variables struct {
	// kustomization is nil if it is not known.
	kustomization *gitops.Resource
	byName        map[string]variable
	// incomplete says why there may be others, or is "". UnknownHash then changes whenever those may.
	incomplete, unknownHash string
	// fault says why the Kustomization cannot load them, or is "".
	fault string
	// substitutes is false if kustomize-controller does not substitute at all. It then leaves even ${NAME:=default} as it is.
	substitutes bool
	// digest covers all of the above.
	digest func() string
}

// variablesOf returns a Kustomization's variables as they would be after the change.
func (p *Plan) variablesOf(o owner) *variables {
	if vars := p.variables[o.key]; vars != nil {
		return vars
	}
	vars := &variables{incomplete: DescribeKustomization(o.key) + " is not known", byName: map[string]variable{}}
	if !o.known() {
		vars.incomplete = "no Kustomization is known to apply it; name one with --kustomization"
	} else if k, err := p.kustomization(o.key); err != nil {
		vars.incomplete = DescribeKustomization(o.key) + ": " + preview.WhyUnread(err)
	} else if k != nil {
		vars = p.load(k, p.applies(refOfKustomization(o.key)), p.nextSource)
	}
	p.variables[o.key] = p.complete(vars)
	return vars
}

// variablesBefore returns the variables that a Kustomization has before the change.
func (p *Plan) variablesBefore(k *gitops.Resource) *variables {
	if p.base != nil {
		return p.base.variablesOf(owner{key: k.Key()})
	}
	return p.complete(p.load(k, nil, p.presentSource))
}

// complete adds the variables of --var, where no other value is known.
func (p *Plan) complete(vars *variables) *variables {
	for name, value := range p.options.Variables {
		if v, set := vars.byName[name]; !set || v.unknown != "" {
			vars.byName[name] = variable{value: value, unknownHash: cmp.Or(v.unknownHash, vars.unknownHash), secret: v.secret, inInput: true}
		}
	}
	if k := vars.kustomization; k != nil && k.Spec.PostBuild != nil {
		mayHaveAny := len(vars.byName) > 0 || vars.incomplete != "" || vars.fault != ""
		vars.substitutes = mayHaveAny || k.Spec.PostBuild.Strategy == "Always"
	}
	vars.digest = sync.OnceValue(func() string {
		return hash(vars.byName, vars.incomplete, vars.unknownHash, vars.fault, vars.substitutes)
	})
	return vars
}

func hash(parts ...any) string {
	sum := sha256.Sum256(fmt.Appendln(nil, parts...))
	return string(sum[:])
}

// fingerprint changes if an object of the Kustomization may, given whether it has variables.
func (vars *variables) fingerprint(hasVariables bool) (found string) {
	if k := vars.kustomization; hasCommonMetadata(k) {
		found = fmt.Sprint(k.Spec.CommonMetadata)
	}
	if hasVariables {
		found += vars.digest()
	}
	return found
}

// sourceReader reads a source of variables. It also returns the object of the input that is that source or makes it, or nil.
type sourceReader func(source.ID) (*StoredSource, *desired, error)

func (p *Plan) presentSource(id source.ID) (*StoredSource, *desired, error) {
	src, err := p.before.Source(id)
	return src, nil, err
}

// nextSource reads a source as it would be after the change. What a controller makes is known only if the cluster has it, and its maker stays as it is.
func (p *Plan) nextSource(id source.ID) (*StoredSource, *desired, error) {
	src, err := p.Source(id)
	maker := p.makerOf(id)
	if maker == nil && p.base != nil && !p.isPruned(manifest.RefOf(id)) {
		maker = p.base.makerOf(id)
	}
	switch {
	case maker == nil:
		return src, p.objectAfter(manifest.RefOf(id)), err
	case src != nil && p.hasCluster() && p.isUnchanged(maker):
		return src, nil, nil
	}
	return nil, maker, preview.Unchecked(fmt.Sprintf("a controller makes it for %s", maker.Ref))
}

func sourcesOfVariables(k *gitops.Resource) (refs []manifest.Ref) {
	for _, from := range k.SubstituteFrom() {
		refs = append(refs, manifest.RefOf(source.ID{Kind: from.Kind, Namespace: k.Metadata.Namespace, Name: from.Name}))
	}
	return refs
}

// load reads a Kustomization's variables as kustomize-controller does: the last source wins, and substitute over all.
// Its own object is nil unless it is in the input.
func (p *Plan) load(k *gitops.Resource, own *desired, read sourceReader) *variables {
	vars := &variables{kustomization: k, byName: map[string]variable{}}
	for i, ref := range sourcesOfVariables(k) {
		src, o, err := read(ref.ID())
		switch {
		case err != nil:
			vars.lack(ref, o, err)
		case src != nil:
			vars.take(ref, src.SourceData, o)
		case !k.SubstituteFrom()[i].Optional:
			vars.fault = fmt.Sprintf("%s, from which it takes variables, does not exist", ref)
		}
	}
	if k.Spec.PostBuild != nil {
		vars.take(refOfKustomization(k.Key()), manifest.SourceData{Data: k.Spec.PostBuild.Substitute}, own)
	}
	return vars
}

// lack notes a source that cannot be read. Its maker may be nil.
func (vars *variables) lack(ref manifest.Ref, maker *desired, err error) {
	vars.incomplete = fmt.Sprintf("%s in %s: %s", ref, text.Name(ref.Key.Namespace), preview.WhyUnread(err))
	vars.unknownHash += ref.String()
	if maker != nil {
		vars.unknownHash += hash(string(maker.JSON), maker.unknownHash)
	}
	for name, v := range vars.byName {
		v.overridable, v.unknownHash = vars.incomplete, v.unknownHash+vars.unknownHash
		vars.byName[name] = v
	}
}

// take adds the variables of one source. Its object is nil unless it is in the input.
func (vars *variables) take(ref manifest.Ref, src manifest.SourceData, o *desired) {
	var inherited *values.Substituted
	if o != nil && len(o.fromSecrets)+len(o.fromCluster) > 0 {
		inherited = &values.Substituted{Texts: slices.Concat(o.fromSecrets, o.fromCluster)}
	}
	for name, value := range src.Data {
		v := variable{
			value:   strings.ReplaceAll(value, "\n", ""),
			secret:  ref.Kind == source.Secret || inherited.Holds(value),
			inInput: o != nil && !o.owner.built,
		}
		why := src.Unchecked[name]
		if why == "" && manifest.IsUnknown(value) {
			why = manifest.Substituted
		}
		if why != "" {
			v.unknown, v.unknownHash = fmt.Sprintf("in %s, %s", ref, why), hash(value)
		}
		hasUnknownVariables := o != nil && o.unknownHash != ""
		if hasUnknownVariables && (why != "" || v.secret) {
			v.unknownHash = hash(v.unknownHash, o.unknownHash)
		}
		vars.byName[name] = v
		if !IsVariableName(name) {
			vars.fault = fmt.Sprintf("a key of %s is no name for a variable, which has only letters, digits and underscores", ref)
		}
	}
}

func (vars *variables) whyUnknown(name string) string {
	if v, set := vars.byName[name]; set {
		return v.unknown
	}
	return vars.incomplete
}

func (vars *variables) known() manifest.Variables {
	known := manifest.Variables{Values: map[string]string{}, Unknown: func(name string) bool { return vars.whyUnknown(name) != "" }}
	for name, v := range vars.byName {
		known.Values[name] = v.value
	}
	return known
}

// editedSince lists the variables that may differ from some earlier ones.
func (vars *variables) editedSince(before *variables) []string {
	return slices.DeleteFunc(keysOfEither(before.byName, vars.byName), func(name string) bool {
		was, had := before.byName[name]
		is, has := vars.byName[name]
		// A new key with no value changes nothing, and may be the rest of a password that has a comma.
		isRemoved := had && !has
		isSame := was.value == is.value && was.unknownHash == is.unknownHash && !isRemoved
		return isSame || !IsVariableName(name)
	})
}
