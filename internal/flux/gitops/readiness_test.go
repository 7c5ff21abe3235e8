package gitops

import (
	"testing"

	"sigs.k8s.io/yaml"
)

func TestAnObjectOfAnyKindIsJudgedByItsConditionsAndGeneration(t *testing.T) {
	for status, want := range map[string]SelfReport{
		`{}`: {},
		`{conditions: [{type: Other, status: "False"}]}`:                                               {},
		`{conditions: [{type: Ready, status: "True"}]}`:                                                {Progress: Done},
		`{observedGeneration: 2}`:                                                                      {Progress: Done},
		`{observedGeneration: -1}`:                                                                     {Progress: Working},
		`{conditions: [{type: Ready, status: Unknown}]}`:                                               {Progress: Working},
		`{conditions: [{type: Ready, status: "True", observedGeneration: 1}]}`:                         {Progress: Working},
		`{conditions: [{type: Ready, status: "False", observedGeneration: 1}]}`:                        {Progress: Working},
		`{observedGeneration: 1, conditions: [{type: Synced, status: "True"}]}`:                        {Progress: Working},
		`{observedGeneration: 1, conditions: [{type: Synced, status: "False"}]}`:                       {Progress: Working},
		`{observedGeneration: 2, conditions: [{type: Synced, status: "False"}]}`:                       {Progress: Failing, Reason: "NotSynced"},
		`{syncedResourceVersion: 1-abc, conditions: [{type: Ready, status: "True"}]}`:                  {Progress: Working},
		`{syncedResourceVersion: 2-abc, conditions: [{type: Ready, status: "True"}]}`:                  {Progress: Done},
		`{syncedResourceVersion: 1-abc, conditions: [{type: Ready, status: "False", reason: Denied}]}`: {Progress: Failing, Reason: "Denied"},
		`{conditions: [{type: Ready, status: "True"}, {type: Synced, status: "False"}]}`:               {Progress: Failing, Reason: "NotSynced"},
	} {
		var o Resource
		if err := yaml.Unmarshal([]byte(`{metadata: {generation: 2}, status: `+status+`}`), &o); err != nil {
			t.Fatal(err)
		}
		if got := o.Standing(); got != want {
			t.Errorf("%s: got %+v, want %+v", status, got, want)
		}
	}
}
