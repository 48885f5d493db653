apiVersion: v2
name: fleet-workgen
description: A work generator for KubeFleet hubs
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
