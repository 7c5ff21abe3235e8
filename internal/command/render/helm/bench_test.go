package helm

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/values-watcher/values-watcher/internal/command/render"
)

// benchChart returns the packed chart that $CHART names, or else one of 40 objects.
func benchChart(b *testing.B) []byte {
	if path := os.Getenv("CHART"); path != "" {
		archive, err := os.ReadFile(path)
		if err != nil {
			b.Fatal(err)
		}
		return archive
	}
	more := files{}
	for i := range 39 {
		more[fmt.Sprintf("templates/%d.yaml", i)] = strings.Replace(app["templates/deployment.yaml"], "{{ .Release.Name }}", fmt.Sprint("{{ .Release.Name }}-", i), 1)
	}
	return pack("app", "1.0.0", app.with(more))
}

// benchmarkChange times a whole run, from the download to the end of the workers. The mistyped key makes it try keys out.
func benchmarkChange(b *testing.B, releases int) {
	repository := newServer()
	repository.publish("app", "1.0.0", nil)
	repository.serve("/app-1.0.0.tgz", benchChart(b))
	for b.Loop() {
		r := New(render.Options{})
		var all sync.WaitGroup
		for i := range releases {
			all.Go(func() {
				name := fmt.Sprint("web-", i)
				got := r.Compare(b.Context(), given{}.side(name, repository.URL), set("{image: {tag: v3.3.0}, replicaCuont: 2}").side(name, repository.URL))
				if len(got.Ignored) == 0 || got.Invalid != "" {
					b.Errorf("%s: %+v", name, got)
				}
			})
		}
		all.Wait()
		r.Close()
	}
}

func BenchmarkAChangeToOneRelease(b *testing.B) { benchmarkChange(b, 1) }

func BenchmarkASourceThat100ReleasesShare(b *testing.B) { benchmarkChange(b, 100) }

func BenchmarkAChartInTheRepositoryThat200ReleasesShare(b *testing.B) {
	before, after := given{spec: inGit, tree: local("").tree()}, given{spec: inGit, tree: local("").with(withData("x").in("charts/app/")).tree()}
	for b.Loop() {
		r := New(render.Options{})
		var all sync.WaitGroup
		for i := range 200 {
			all.Go(func() {
				name := fmt.Sprint("web-", i)
				want{objects: "added ConfigMap/more"}.check(b, r.Compare(b.Context(), before.side(name, ""), after.side(name, "")))
			})
		}
		all.Wait()
		r.Close()
	}
}
