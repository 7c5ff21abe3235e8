apiVersion: v2
name: echo
description: A test chart of one ConfigMap, which shows the values that it was rendered with.
version: 1.0.0
