package explain_test

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/values-watcher/values-watcher/internal/command/diagnose"
	"github.com/values-watcher/values-watcher/internal/command/preview"
	"github.com/values-watcher/values-watcher/test/manual"
)

// documented returns the names in the first column of the table under a heading of a page of the manual.
func documented(t *testing.T, page, heading string) (names []string) {
	t.Helper()
	for _, row := range manual.Table(t, page, heading) {
		for _, name := range regexp.MustCompile("`([^` ]+)[^`]*`").FindAllStringSubmatch(row[0], -1) {
			names = append(names, name[1])
		}
	}
	return names
}

func TestTheManualListsEveryFindingInOrder(t *testing.T) {
	manual.Agrees(t, strings.Fields(strings.Trim(fmt.Sprint(diagnose.Codes()), "[]")), documented(t, "explain.md", "Findings"))
}

func TestTheManualListsEveryLinkInOrder(t *testing.T) {
	manual.Agrees(t, strings.Fields(strings.Trim(fmt.Sprint(diagnose.Links()), "[]")), documented(t, "explain.md", "Links"))
}

func TestTheManualListsEveryJSONField(t *testing.T) {
	manual.Agrees(t, jsonFields("", reflect.TypeFor[diagnose.Report]()), documented(t, "explain.md", "JSON and YAML"))
	manual.Agrees(t, jsonFields("", reflect.TypeFor[preview.ReleaseReport]()), documented(t, "values.md", "JSON and YAML"))
}

func jsonFields(prefix string, of reflect.Type) (paths []string) {
	for field := range of.Fields() {
		switch path, kind := prefix+field.Tag.Get("json"), field.Type.Kind(); {
		case !field.IsExported() || field.Tag.Get("json") == "-":
		case field.Anonymous:
			paths = append(paths, jsonFields(prefix, field.Type)...)
		case kind == reflect.Struct && field.Type != reflect.TypeFor[time.Time]():
			paths = append(paths, jsonFields(path+".", field.Type)...)
		case kind == reflect.Slice && field.Type.Elem().Kind() == reflect.Struct:
			paths = append(paths, jsonFields(path+"[].", field.Type.Elem())...)
		default:
			paths = append(paths, path)
		}
	}
	return paths
}

func TestTheManualListsEveryFlagAndTheHelpHasExamples(t *testing.T) {
	u := newUser(t)
	flagsOf := func(commands ...string) (flags []string) {
		for _, command := range commands {
			help, _ := u.run(0, command, "--help")
			u.has(help, "Examples:", " values-watcher "+command+" ", "Exits with 0")
			for _, flag := range regexp.MustCompile(`(?m)^  (?:(-\w), |    )(--[\w-]+)`).FindAllStringSubmatch(help, -1) {
				flags = append(flags, flag[1:]...)
			}
		}
		flags = slices.DeleteFunc(flags, func(flag string) bool { return flag == "" || flag == "-h" || flag == "--help" })
		return slices.Compact(slices.Sorted(slices.Values(flags)))
	}
	shared := documented(t, "explain.md", "Flags")
	manual.Agrees(t, flagsOf("status", "explain"), slices.Sorted(slices.Values(shared)))
	all := slices.Sorted(slices.Values(append(shared, documented(t, "values.md", "Flags")...)))
	manual.Agrees(t, flagsOf("status", "diff", "values", "history", "wait"), slices.Compact(all))
}
