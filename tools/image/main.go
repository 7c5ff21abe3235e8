// Command image packs static binaries of values-watcher into container images, without a Docker daemon.
//
//	image [-name NAME] [-out DIR] [-push] [-version V] [-commit C] BINARY...
//
// Each binary becomes DIR/values-watcher-image-ARCH.tar, an archive for `docker load` and
// `kind load image-archive`. With -push they also go to the registry as one multi-platform
// image, with the credentials of `docker login` or `podman login`, and its digest is printed.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

type options struct {
	name, out       string
	version, commit string
	push, check     bool
}

func main() {
	var o options
	flag.StringVar(&o.name, "name", program, "the image's name and tag")
	flag.StringVar(&o.out, "out", "dist", "where the archives go")
	flag.StringVar(&o.version, "version", "", "the version, for the image's labels")
	flag.StringVar(&o.commit, "commit", "", "the commit, for the image's labels")
	flag.BoolVar(&o.push, "push", false, "push the image")
	flag.BoolVar(&o.check, "check", false, "only check the name")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, o, flag.Args())
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, o options, binaries []string) error {
	tag, err := parseName(o)
	if err != nil || o.check {
		return err
	}
	if len(binaries) == 0 {
		return errors.New("name one binary for each architecture")
	}
	var index v1.ImageIndex = empty.Index
	for _, binary := range binaries {
		platform, err := platformOf(binary)
		if err != nil {
			return err
		}
		image, err := pack(binary, platform, o)
		if err != nil {
			return err
		}
		archive := filepath.Join(o.out, program+"-image-"+platform.Architecture+".tar")
		if err := tarball.WriteToFile(archive, tag, image); err != nil {
			return err
		}
		fmt.Fprintln(os.Stderr, "wrote", archive)
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: platform}})
	}
	if !o.push {
		return nil
	}
	return push(ctx, tag, index)
}

// parseName assumes no registry, so nothing is pushed to one that the user did not name.
func parseName(o options) (name.Tag, error) {
	tag, err := name.NewTag(o.name, name.WithDefaultRegistry(""))
	if err != nil {
		return tag, fmt.Errorf("%q is not of the form REGISTRY/REPOSITORY:TAG: %w", o.name, err)
	}
	if o.push && tag.RegistryStr() == "" {
		return tag, fmt.Errorf("%q names no registry to push to: write REGISTRY/REPOSITORY:TAG", o.name)
	}
	return tag, nil
}

func push(ctx context.Context, tag name.Tag, index v1.ImageIndex) error {
	if err := remote.WriteIndex(tag, index, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
		return fmt.Errorf("cannot push %s: %w", tag, err)
	}
	digest, err := index.Digest()
	if err != nil {
		return err
	}
	fmt.Fprintln(os.Stderr, "pushed", tag)
	_, err = fmt.Println(digest)
	return err
}
