package gitops

import (
	"testing"

	"sigs.k8s.io/yaml"
)

func TestAnObjectOfAnyKindIsJudgedByItsConditionsAndGeneration(t *testing.T) {
	for status, want := range map[string]SelfReport{
		`{}`: {},
		`{conditions: [{type: Other, status: "False"}]}`:                                               {},
		`{conditions: [{type: Ready, status: "True"}]}`:                                                {Readiness: Done},
		`{observedGeneration: 2}`:                                                                      {Readiness: Done},
		`{observedGeneration: -1}`:                                                                     {Readiness: Working},
		`{conditions: [{type: Ready, status: Unknown}]}`:                                               {Readiness: Working},
		`{conditions: [{type: Ready, status: "True", observedGeneration: 1}]}`:                         {Readiness: Working},
		`{conditions: [{type: Ready, status: "False", observedGeneration: 1}]}`:                        {Readiness: Working},
		`{observedGeneration: 1, conditions: [{type: Synced, status: "True"}]}`:                        {Readiness: Working},
		`{observedGeneration: 1, conditions: [{type: Synced, status: "False"}]}`:                       {Readiness: Working},
		`{observedGeneration: 2, conditions: [{type: Synced, status: "False"}]}`:                       {Readiness: Failing, Reason: "NotSynced"},
		`{syncedResourceVersion: 1-abc, conditions: [{type: Ready, status: "True"}]}`:                  {Readiness: Working},
		`{syncedResourceVersion: 2-abc, conditions: [{type: Ready, status: "True"}]}`:                  {Readiness: Done},
		`{syncedResourceVersion: 1-abc, conditions: [{type: Ready, status: "False", reason: Denied}]}`: {Readiness: Failing, Reason: "Denied"},
		`{conditions: [{type: Ready, status: "True"}, {type: Synced, status: "False"}]}`:               {Readiness: Failing, Reason: "NotSynced"},
	} {
		var o Resource
		if err := yaml.Unmarshal([]byte(`{metadata: {generation: 2}, status: `+status+`}`), &o); err != nil {
			t.Fatal(err)
		}
		if got := o.SelfReport(); got != want {
			t.Errorf("%s: got %+v, want %+v", status, got, want)
		}
	}
}
