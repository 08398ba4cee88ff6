package lab

import (
	"path/filepath"
	"testing"
)

func deployBundle() bundle {
	return bundle{name: "deploy", conda: []string{"kubernetes-helm=4.2.0", "docker-compose=5.5.1", "kubernetes-server=1.34.3", "etcd=3.4.16"}}
}

// Helm returns the path of helm.
func Helm(t testing.TB) string {
	t.Helper()
	return filepath.Join(deployBundle().require(t), "bin", "helm")
}

// Compose returns the path of docker-compose, which checks a file without a container engine.
func Compose(t testing.TB) string {
	t.Helper()
	return filepath.Join(deployBundle().require(t), "bin", "docker-compose")
}
