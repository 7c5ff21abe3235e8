# Packaging and installing. The Makefile includes this file, so paths start at the repository's root.
# Make hands IMG, PUSH and the other settings to the scripts; docs/install.md lists them.

.PHONY: image deploy dist generate

image: ## Build the amd64 and arm64 images into dist/, without Docker (to push: IMG=... PUSH=true)
	@deploy/scripts/image

deploy: ## Build and push IMG=..., and install the watcher in kubectl's current cluster
	@deploy/scripts/deploy

dist: ## Build the release archives, their checksums and SBOMs into dist/
	@deploy/scripts/dist

generate: ## Rewrite the generated files under deploy/
	@deploy/scripts/generate
