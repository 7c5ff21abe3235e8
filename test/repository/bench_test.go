package repository_test

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/values-watcher/values-watcher/test/cluster"
)

// large returns a repository in which each release has a folder and a ConfigMap, and each Kustomization so many releases.
func large(releases, each int) files {
	all := fleet.with(ownChart)
	for i := range releases {
		team, name := fmt.Sprintf("team-%d", i/each), fmt.Sprintf("app-%d", i)
		folder := "teams/" + team + "/" + name + "/"
		all["cluster/"+team+".yaml"] = kustomization(team, "./teams/"+team, withVars+", targetNamespace: "+team)
		all[folder+"kustomization.yaml"] = "resources: [release.yaml, values.yaml]"
		all[folder+"release.yaml"] = strings.Replace(ownRelease(name, ""), fromCfg, "values: {env: '${ENV}'}, valuesFrom: [{kind: ConfigMap, name: "+name+"}]", 1)
		all[folder+"values.yaml"] = configMap("apps/"+name, "values.yaml: 'a: 1'")
	}
	return all
}

// BenchmarkOneEdit times the whole command, with --render and a chart that is in the repository.
func BenchmarkOneEdit(b *testing.B) {
	program, err := cluster.BuildWatcher(b.TempDir())
	must(b, err)
	for _, size := range [][2]int{{200, 1}, {2000, 1}, {200, 10}, {2000, 10}, {200, 200}, {2000, 2000}} {
		top := commit(b, large(size[0], size[1]))
		files{"teams/team-0/app-0/values.yaml": configMap("apps/app-0", "values.yaml: 'a: 2'")}.write(b, top)
		b.Run(fmt.Sprintf("releases=%d/each=%d", size[0], size[1]), func(b *testing.B) {
			for b.Loop() {
				cmd := exec.Command(program, "diff", "--path", top+"/cluster", "--base-ref", "HEAD", "--render", "--strict")
				if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), "data.a: 1x -> 2x\n1 of 1 releases") {
					b.Fatalf("%v\n%s", err, out)
				}
			}
		})
	}
}
