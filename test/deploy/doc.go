// Package deploy checks the ways to ship the gateway: the Helm chart, the Compose example, the
// Dockerfile and the binaries. It runs a Kubernetes API server, but no container engine.
package deploy
