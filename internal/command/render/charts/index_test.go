package charts

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"
	sigsyaml "sigs.k8s.io/yaml"
)

// entry is a version as Helm writes it. Its texts have lines that look like the start of a chart or a version.
const entry = `  - annotations:
      category: Database
      images: |
        - name: %[1]s
          image: registry.example.com/%[1]s:%[2]s-debian-12-r0
        - name: os-shell
          image: registry.example.com/os-shell:12-debian-12-r16
      licenses: Apache-2.0
    apiVersion: v2
    appVersion: %[2]s
    created: "2025-03-04T12:00:00.123456789Z"
    dependencies:
    - name: common
      repository: oci://registry.example.com/charts
      tags:
      - common
      version: 2.x.x
    description: 'An open source database that is known for its reliability: it has
      foreign keys, joins, views, triggers and stored procedures.'
    digest: 0f1e2d3c4b5a69788796a5b4c3d2e1f00f1e2d3c4b5a69788796a5b4c3d2e1f0
    home: https://example.com
    keywords:
    - %[1]s
    - database
    - replication
    maintainers:
    - name: Example
      url: https://example.com/charts
    name: %[1]s
    sources:
    - https://example.com/charts/tree/main/%[1]s
    urls:
    - https://charts.example.com/%[1]s-%[2]s.tgz
    version: %[2]s
`

func writeIndex(to io.Writer, charts, versions int) {
	_, _ = io.WriteString(to, "apiVersion: v1\nentries:\n")
	for c := range charts {
		_, _ = fmt.Fprintf(to, "  chart-%d:\n", c)
		for v := range versions {
			_, _ = fmt.Fprintf(to, entry, fmt.Sprint("chart-", c), fmt.Sprintf("1.%d.0", v))
		}
	}
	_, _ = io.WriteString(to, "generated: \"2025-03-04T12:00:00Z\"\n")
}

func indexOf(charts, versions int) string {
	var text strings.Builder
	writeIndex(&text, charts, versions)
	return text.String()
}

func TestAnIndexThatIsReadInPiecesIsTheSameAsWhole(t *testing.T) {
	long := indexOf(2, 800)
	asJSON, _ := sigsyaml.YAMLToJSON([]byte(long))
	for name, text := range map[string]string{
		"many versions":         long,
		"many charts":           indexOf(1600, 1),
		"lists that are set in": strings.NewReplacer("\n  - ", "\n    - ", "\n    ", "\n      ").Replace(long),
		"CRLF and comments":     strings.ReplaceAll(strings.ReplaceAll(long, "\n  - ", "\n# next\n\n  - "), "\n", "\r\n"),
		"JSON":                  string(asJSON),
		"small JSON":            `{"serverInfo": {"a": [1]}, "entries": {"a": [{"version": "1.0.0", "urls": ["u"]}]}}`,
		"small, in flow style":  "{entries: {a: [{version: 1.0.0, urls: &u [u]}, {version: 2.0.0, urls: *u}]}}",
		"no charts":             "entries: {}",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var whole struct{ Entries index }
			if err := yaml.Unmarshal([]byte(text), &whole); err != nil {
				t.Fatal(err)
			}
			if got, err := readIndex(strings.NewReader(text)); err != nil || !reflect.DeepEqual(got, whole.Entries) {
				t.Errorf("it has %d charts, and we read %d or other ones: %v", len(whole.Entries), len(got), err)
			}
		})
	}
}

func TestAnIndexThatCannotBeReadIsNotTakenForOneThatLacksAChart(t *testing.T) {
	for name, c := range map[string]struct {
		text string
		want error
	}{
		"a web page":           {"<html>", errNoIndex},
		"nothing":              {"", errNoIndex},
		"JSON of another kind": {`{"entries": ["a"]}`, errNoIndex},
		"JSON that breaks off": {`{"entries": {"a": [` + strings.Repeat(`{"version": "1.0.0"},`, pieceSize/10) + "{}", io.EOF},
		"a cut within a text":  {"entries:\n  a:\n  - description: 'long\n" + strings.Repeat("  - version: 1.0.0\n", pieceSize/10) + "'", errLayout},
		"no place for a cut":   {"entries: {a: [\n" + strings.Repeat("{version: 1.0.0},\n", maxPiece/10) + "]}", errLayout},
	} {
		if _, err := readIndex(strings.NewReader(c.text)); !errors.Is(err, c.want) {
			t.Errorf("%s: want %v, got %v", name, c.want, err)
		}
	}
}

// BenchmarkFourLargeIndexesAtOnce reads the file that $INDEX names, or else 25 MiB of YAML. On Linux it reports the process's peak memory.
func BenchmarkFourLargeIndexesAtOnce(b *testing.B) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if file := os.Getenv("INDEX"); file != "" {
			http.ServeFile(w, r, file)
			return
		}
		buffered := bufio.NewWriter(w)
		writeIndex(buffered, 120, 225)
		_ = buffered.Flush()
	}))
	defer server.Close()
	for b.Loop() {
		finder := &Finder{}
		var all sync.WaitGroup
		for i := range 4 {
			all.Go(func() {
				base, _ := url.Parse(fmt.Sprint(server.URL, "/", i))
				if listed, err := finder.index(b.Context(), base, access{}); err != nil || len(listed) == 0 {
					b.Errorf("%d charts: %v", len(listed), err)
				}
			})
		}
		all.Wait()
	}
	status, _ := os.ReadFile("/proc/self/status")
	_, peak, _ := bytes.Cut(status, []byte("VmHWM:"))
	var kibibytes float64
	if _, err := fmt.Sscan(string(peak), &kibibytes); err == nil {
		b.ReportMetric(kibibytes/1024, "peak-MiB")
	}
}

// BenchmarkALargeIndex reads 25 MiB of YAML with no cache, with an empty one, and with one that has it.
func BenchmarkALargeIndex(b *testing.B) {
	text := indexOf(120, 225)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("ETag", `"1"`)
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(text))
	}))
	defer server.Close()
	base, _ := url.Parse(server.URL)
	read := func(b *testing.B, cacheDir string) {
		if listed, err := (&Finder{CacheDir: cacheDir}).index(b.Context(), base, access{}); err != nil || len(listed) != 120 {
			b.Fatalf("%d charts: %v", len(listed), err)
		}
	}
	b.Run("none", func(b *testing.B) {
		for b.Loop() {
			read(b, "")
		}
	})
	b.Run("cold", func(b *testing.B) {
		for b.Loop() {
			read(b, b.TempDir())
		}
	})
	b.Run("warm", func(b *testing.B) {
		cacheDir := b.TempDir()
		read(b, cacheDir)
		for b.Loop() {
			read(b, cacheDir)
		}
	})
}
