// Package deploy checks the ways to ship the gateway: the Helm chart, the Compose example, the
// Dockerfile and the binaries. It runs no container engine and no Kubernetes.
package deploy
