# Packaging and installing. The Makefile includes this file, so paths start at the repository's root.

.PHONY: image deploy dist generate

image: ## Build the amd64 and arm64 image into dist/, without Docker; with IMG=..., push it too
	deploy/scripts/image

deploy: ## Push the image to IMG=... and install the watcher in the current cluster
	deploy/scripts/deploy

dist: ## Build the release archives and their checksums into dist/
	deploy/scripts/dist

generate: ## Rewrite the generated files under deploy/
	deploy/scripts/generate
