package keys

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	chart "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// Chart is what a chart and its subcharts may read, whether or not they are switched on.
type Chart struct {
	usage    *usage
	defaults map[string]any
	// subcharts are by the key under which they get their values.
	subcharts map[string]*Chart
}

// Read goes through the templates of a chart whose dependencies have not been processed.
func Read(c *chart.Chart, parser Parser) *Chart {
	read := &Chart{usage: newUsage(parser), defaults: c.Values, subcharts: map[string]*Chart{}}
	read.usage.addChart(c)
	byName, listed := map[string]*Chart{}, map[string]bool{}
	for _, sub := range c.Dependencies() {
		byName[sub.Name()] = Read(sub, parser)
	}
	for _, d := range c.Metadata.Dependencies {
		for condition := range strings.SplitSeq(d.Condition, ",") {
			read.usage.follow([]string{top}, strings.Split(strings.TrimSpace(condition), ".")...)
		}
		for _, tag := range d.Tags {
			read.usage.follow([]string{top}, "tags", tag)
		}
		key := cmp.Or(d.Alias, d.Name)
		if sub := byName[d.Name]; sub != nil {
			read.subcharts[key], listed[d.Name] = sub, true
		} else { // the package lacks it, so nothing is known of its keys
			mark(read.usage.dumped, read.usage.follow([]string{top}, key))
		}
	}
	for name, sub := range byName {
		if !listed[name] {
			read.subcharts[name] = sub
		}
	}
	return read
}

// addChart takes in all that runs with a chart's values: its templates, and those of its libraries.
func (u *usage) addChart(c *chart.Chart) {
	for _, file := range c.Templates {
		u.add(string(file.Data))
	}
	for _, file := range c.Files {
		if bytes.Contains(file.Data, []byte(".Values")) { // it may be given to tpl
			u.add(string(file.Data))
		}
	}
	u.addTextsOf(c.Values)
	for _, sub := range c.Dependencies() {
		if sub.Metadata.Type == "library" {
			u.addChart(sub)
		}
	}
}

// reader is one usage at one node of the values.
type reader struct {
	*usage
	// names are what the templates call the node.
	names []string
	// open means that the node, or one above it, has escaped.
	open bool
}

// place is a node of the values, with all who may read it.
type place struct {
	readers []reader
	// chart is set at the top of a chart's values.
	chart *Chart
	// defaults are what the charts' own values have here.
	defaults []any
	// inDump means that a node above it may be written out whole.
	inDump bool
	// own is the usage of the templates among the release's values.
	own *usage
}

func (c *Chart) top(own *usage) place {
	return place{readers: []reader{{usage: c.usage, names: []string{top}}, {usage: own, names: []string{top}}}, chart: c, defaults: []any{c.defaults}, own: own}
}

// all returns the chart and its subcharts at any depth.
func (c *Chart) all() []*Chart {
	charts := []*Chart{c}
	for _, sub := range c.subcharts {
		charts = append(charts, sub.all()...)
	}
	return charts
}

// reach is how templates get at a node.
type reach int

const (
	unread reach = iota
	// perhaps means that they read whatever keys its parent has, or this key of something that may be its parent.
	perhaps
	named
)

// down returns the place one step below, and how templates may get at it.
func (p place) down(step any) (next place, read reach) {
	next.own, next.inDump = p.own, p.inDump || p.dumped()
	key, isKey := step.(string)
	if !isKey {
		read = named
	} else if next.inDump {
		read = perhaps
	}
	for _, r := range p.readers {
		below := reader{usage: r.usage, open: r.open || anyOf(r.escaped, r.names)}
		for _, name := range r.names {
			if r.ranged[name] {
				below.names, read = append(below.names, name+element), max(read, perhaps)
			}
			if r.children[name][key] {
				read = named
			}
		}
		if isKey {
			below.names = append(below.names, key)
		}
		if below.open && r.readsOfEscaped(key) {
			read = max(read, perhaps)
		}
		next.readers = append(next.readers, below)
	}
	for _, node := range p.defaults {
		if below, exists := values.At(node, []any{step}); exists {
			next.defaults = append(next.defaults, below)
		}
	}
	if p.chart != nil {
		read = max(read, next.enter(p.chart, key))
	}
	return next, read
}

// below returns the place at the end of some steps.
func (p place) below(steps []any) place {
	for _, step := range steps {
		p, _ = p.down(step)
	}
	return p
}

// enter adds those whom Helm hands a key at the top of a chart's values. If there are any, the key counts as named.
func (p *place) enter(parent *Chart, key string) reach {
	if sub := parent.subcharts[key]; sub != nil {
		inner := sub.top(p.own)
		p.chart, p.readers, p.defaults = sub, append(p.readers, inner.readers...), append(p.defaults, inner.defaults...)
		return named
	}
	if key != "global" && key != "tags" {
		return unread
	}
	for _, c := range parent.all() {
		p.readers = append(p.readers, reader{usage: c.usage, names: []string{key}, open: c.usage.escaped[top]})
	}
	if key == "tags" && len(parent.subcharts) == 0 {
		return unread
	}
	return named
}

// dumped reports whether a template may write out all below a place. The values as a whole are
// dumped for debugging or a checksum, and a rendering shows whether that happens.
func (p place) dumped() bool {
	return p.chart == nil && slices.ContainsFunc(p.readers, func(r reader) bool { return anyOf(r.dumped, r.names) })
}

// escapes reports whether a place below the top is given to code that may do anything with it.
func (p place) escapes() bool {
	return p.chart == nil && slices.ContainsFunc(p.readers, func(r reader) bool { return anyOf(r.escaped, r.names) })
}

func anyOf(set map[string]bool, names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return set[name] })
}
