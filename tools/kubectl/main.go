// Command kubectl is Kubernetes's own, for the tests on a machine that has only Go.
// The module k8s.io/kubectl has everything but this function.
package main

import (
	"k8s.io/kubectl/pkg/cmd"
	"k8s.io/kubectl/pkg/cmd/util"
)

func main() {
	util.CheckErr(cmd.NewDefaultKubectlCommand().Execute())
}
