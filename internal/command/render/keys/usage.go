package keys

import (
	"slices"
	"strings"
	"text/template/parse"
)

// The names that are no key.
const (
	// top is the name of a chart's values as a whole.
	top = "Values"
	// anything is the name of what a function returns, or a named template is given.
	anything = "?"
	// element follows the name of a map or list, to name any of its elements.
	element = "\x00"
)

var (
	// testers look only at whether their arguments are set, or at their type.
	testers = []string{"not", "empty", "kindIs", "typeIs", "kindOf", "typeOf", "len", "eq", "ne"}
	// indexers look into their first argument by the others.
	indexers = []string{"index", "get", "hasKey"}
	// choosers return one of their arguments.
	choosers = []string{"and", "or", "default", "required"}
	// dumpers write out all that they are given.
	dumpers = []string{"toYaml", "mustToYaml", "toYamlPretty", "toJson", "mustToJson", "toPrettyJson", "toRawJson", "toToml", "mustToToml"}
)

// usage is what templates may read, in any of their branches. It knows a node of the values by its
// last key alone, so that two nodes of one name count as one. That errs toward "is read".
type usage struct {
	// children holds the keys that are read of each name.
	children map[string]map[string]bool
	// ranged names have each element read, and dumped names everything below them.
	ranged, dumped map[string]bool
	// escaped names are given to a function or named template, where they are known as anything.
	escaped map[string]bool
	// parameters are the keys of the maps that templates make with dict. Each may be a name of whatever has escaped.
	parameters map[string]bool

	parser    Parser
	variables map[string][]string
}

// Parser returns the trees of a template's text, and of the templates that it defines.
type Parser func(text string) ([]*parse.Tree, error)

func newUsage(parser Parser) *usage {
	return &usage{
		children: map[string]map[string]bool{}, ranged: map[string]bool{}, dumped: map[string]bool{}, escaped: map[string]bool{},
		parameters: map[string]bool{anything: true}, parser: parser,
	}
}

// add takes in one template. One that does not parse reads nothing.
func (u *usage) add(text string) {
	trees, _ := u.parser(text)
	for _, t := range trees {
		u.variables = map[string][]string{"$": {anything}}
		u.walk(t.Root, []string{anything})
	}
}

// addTextsOf takes in the templates among values, which a chart may give to tpl.
func (u *usage) addTextsOf(values any) {
	eachLeaf(values, func(leaf any) {
		if text, _ := leaf.(string); strings.Contains(text, "{{") {
			u.add(text)
		}
	})
}

func (u *usage) walk(list *parse.ListNode, dot []string) {
	if list == nil {
		return
	}
	for _, node := range list.Nodes {
		switch node := node.(type) {
		case *parse.ActionNode:
			names := u.assign(node.Pipe, dot)
			if len(node.Pipe.Decl) == 0 {
				mark(u.escaped, names) // a map can be printed as it is
			}
		case *parse.TemplateNode:
			mark(u.escaped, u.pipeline(node.Pipe, dot))
		case *parse.IfNode:
			u.assign(node.Pipe, dot)
			u.walk(node.List, dot)
			u.walk(node.ElseList, dot)
		case *parse.WithNode:
			u.walk(node.List, u.assign(node.Pipe, dot))
			u.walk(node.ElseList, dot)
		case *parse.RangeNode:
			elements := u.elements(u.pipeline(node.Pipe, dot))
			if declared := node.Pipe.Decl; len(declared) > 0 {
				u.bind(declared[len(declared)-1], elements)
			}
			u.walk(node.List, elements)
			u.walk(node.ElseList, dot)
		}
	}
}

func (u *usage) assign(pipe *parse.PipeNode, dot []string) []string {
	names := u.pipeline(pipe, dot)
	for _, variable := range pipe.Decl {
		u.bind(variable, names)
	}
	return names
}

// bind adds to what a variable may stand for, since it is not known which assignment runs.
func (u *usage) bind(variable *parse.VariableNode, names []string) {
	all := slices.Concat(u.variables[variable.Ident[0]], names)
	slices.Sort(all)
	u.variables[variable.Ident[0]] = slices.Compact(all)
}

// pipeline returns the names that a pipeline's result may have.
func (u *usage) pipeline(pipe *parse.PipeNode, dot []string) (names []string) {
	if pipe == nil {
		return nil
	}
	for _, command := range pipe.Cmds {
		if function, isCall := command.Args[0].(*parse.IdentifierNode); isCall {
			names = u.call(function.Ident, command.Args[1:], names, dot)
			continue
		}
		names = u.operand(command.Args[0], dot)
		for _, argument := range command.Args[1:] { // of a method, such as .Files.Get
			mark(u.escaped, u.operand(argument, dot))
		}
	}
	return names
}

func (u *usage) call(function string, arguments []parse.Node, piped, dot []string) []string {
	if len(arguments) > 1 && slices.Contains(indexers, function) {
		return u.index(u.operand(arguments[0], dot), arguments[1:], dot)
	}
	given := slices.Concat(piped, u.arguments(function, arguments, dot))
	switch {
	case slices.Contains(testers, function):
		return nil
	case slices.Contains(dumpers, function):
		mark(u.dumped, given)
		return nil
	case slices.Contains(choosers, function):
		return given
	}
	mark(u.escaped, given)
	return []string{anything}
}

func (u *usage) arguments(function string, arguments []parse.Node, dot []string) (names []string) {
	for i, argument := range arguments {
		literal, isText := argument.(*parse.StringNode)
		if isText && i == 0 && function == "include" {
			continue // the name of a template is no key
		}
		isKeyOfDict, isKeyOfSet := function == "dict" && i%2 == 0, function == "set" && i == 1
		if isText && (isKeyOfDict || isKeyOfSet) {
			u.parameters[literal.Text] = true
		}
		names = append(names, u.operand(argument, dot)...)
	}
	return names
}

func (u *usage) index(names []string, steps []parse.Node, dot []string) []string {
	for _, step := range steps {
		if key, isText := step.(*parse.StringNode); isText {
			names = u.follow(names, key.Text)
		} else {
			u.operand(step, dot)
			names = u.elements(names)
		}
	}
	return names
}

func (u *usage) operand(node parse.Node, dot []string) []string {
	switch node := node.(type) {
	case *parse.DotNode:
		return dot
	case *parse.FieldNode:
		return u.follow(dot, node.Ident...)
	case *parse.VariableNode:
		return u.follow(u.variables[node.Ident[0]], node.Ident[1:]...)
	case *parse.ChainNode:
		return u.follow(u.operand(node.Node, dot), node.Field...)
	case *parse.PipeNode:
		return u.assign(node, dot)
	case *parse.IdentifierNode:
		return []string{anything}
	case *parse.StringNode: // it may be a key or a path for dig, pluck or a named template
		for _, key := range append(strings.Split(node.Text, "."), node.Text) {
			mark(u.escaped, u.follow([]string{anything}, key))
		}
	}
	return nil
}

// follow notes that a chain of keys is read of some names, and returns the name of what it leads to.
func (u *usage) follow(names []string, chain ...string) []string {
	for _, key := range chain {
		if len(names) == 0 {
			names = []string{anything}
		}
		for _, name := range names {
			if u.children[name] == nil {
				u.children[name] = map[string]bool{}
			}
			u.children[name][key] = true
		}
		names = []string{key}
	}
	return names
}

func (u *usage) elements(names []string) (elements []string) {
	mark(u.ranged, names)
	for _, name := range names {
		if name != anything {
			name += element
		}
		elements = append(elements, name)
	}
	return elements
}

// readsOfEscaped reports whether a key is read of something that may be any escaped node.
func (u *usage) readsOfEscaped(key string) bool {
	for name := range u.parameters {
		if u.children[name][key] || u.children[name+element][key] {
			return true
		}
	}
	return false
}

func mark(set map[string]bool, names []string) {
	for _, name := range names {
		set[name] = true
	}
}
