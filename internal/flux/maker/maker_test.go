package maker

import (
	"strings"
	"testing"
)

func TestAnObjectNamesTheSecretsThatItsControllerMakes(t *testing.T) {
	const eso = "external-secrets.io/v1"
	for name, c := range map[string]struct{ apiVersion, kind, spec, want string }{
		"by its own name":          {eso, "ExternalSecret", `{}`, "apps/db"},
		"by its target":            {eso, "ExternalSecret", `{"target": {"name": "login"}}`, "apps/login"},
		"an empty target":          {eso, "ExternalSecret", `{"target": {"name": ""}}`, "apps/db"},
		"in any namespace":         {eso, "ClusterExternalSecret", `{"externalSecretName": "login"}`, "/login"},
		"one for each item":        {"isindir.github.com/v1alpha3", "SopsSecret", `{"secretTemplates": [{"name": "a"}, {"name": "b"}]}`, "apps/a apps/b"},
		"one for each suffix":      {"postgresql.cnpg.io/v1", "Cluster", `{}`, "apps/db-app apps/db-superuser apps/db-ca"},
		"another project's kind":   {"cluster.x-k8s.io/v1", "Cluster", `{}`, ""},
		"a name that is no string": {"cert-manager.io/v1", "Certificate", `{"secretName": 1}`, ""},
		"not JSON":                 {eso, "ExternalSecret", `{`, ""},
	} {
		var got []string
		for _, id := range Makes(c.apiVersion, c.kind, "apps", []byte(`{"metadata": {"name": "db"}, "spec": `+c.spec+`}`)) {
			got = append(got, id.Namespace+"/"+id.Name)
		}
		if all := strings.Join(got, " "); all != c.want {
			t.Errorf("%s: got %q, want %q", name, all, c.want)
		}
	}
}

func TestTheNameOfAKindTellsItsGroup(t *testing.T) {
	for _, kind := range Kinds() {
		if group := GroupOf(kind.Kind); group != kind.Group || !Is(group, kind.Kind) {
			t.Errorf("%s is taken for a kind of %q", kind, group)
		}
	}
}
