package deploy

import (
	"bufio"
	"errors"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	monitoringv1 "github.com/prometheus-operator/prometheus-operator/pkg/apis/monitoring/v1"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	kubeyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"github.com/presto-gateway/gateway/internal/testkit/lab"
)

const (
	chart = repository + "/deploy/helm"
	// name is that of the main objects of the release "sql".
	name = "sql-gateway"
)

// helm runs without the user's settings, and so without a cluster unless args name one.
func helm(t *testing.T, args ...string) (string, error) {
	home := t.TempDir()
	return try("", []string{"HOME=" + home, "KUBECONFIG=" + filepath.Join(home, "none")}, lab.Helm(t), args...)
}

// values returns the flags for the required values, a set from testdata/values, and more.
func values(set string, more ...string) []string {
	return append([]string{"--namespace", "data", "-f", "testdata/required.yaml", "-f", "testdata/values/" + set + ".yaml"}, more...)
}

func valueSets() []string { return []string{"single", "trial", "production"} }

func template(t *testing.T, flags []string) (string, error) {
	return helm(t, append([]string{"template", "sql", chart}, flags...)...)
}

// release is the objects that the chart renders.
type release []metav1.Object

func render(t *testing.T, set string, more ...string) release {
	t.Helper()
	manifests, err := template(t, values(set, more...))
	require.NoError(t, err)
	objects, err := decode(manifests)
	require.NoError(t, err)
	return objects
}

// decode refuses unknown kinds, unknown or repeated fields, and values of the wrong type.
func decode(manifests string) (objects release, err error) {
	scheme := runtime.NewScheme()
	types := runtime.NewSchemeBuilder(
		corev1.AddToScheme, appsv1.AddToScheme, autoscalingv2.AddToScheme, batchv1.AddToScheme,
		networkingv1.AddToScheme, policyv1.AddToScheme, monitoringv1.AddToScheme)
	if err := types.AddToScheme(scheme); err != nil {
		return nil, err
	}
	decoder := serializer.NewCodecFactory(scheme, serializer.EnableStrict).UniversalDeserializer()
	documents := kubeyaml.NewYAMLReader(bufio.NewReader(strings.NewReader(manifests)))
	for {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return objects, nil
		}
		if err != nil {
			return nil, err
		}
		object, _, err := decoder.Decode(document, nil, nil)
		if err != nil {
			return nil, err
		}
		objects = append(objects, object.(metav1.Object))
	}
}

func all[T metav1.Object](r release) (found []T) {
	for _, object := range r {
		if typed, ok := object.(T); ok {
			found = append(found, typed)
		}
	}
	return found
}

func find[T metav1.Object](t *testing.T, r release, name string) T {
	t.Helper()
	objects := all[T](r)
	i := slices.IndexFunc(objects, func(object T) bool { return object.GetName() == name })
	require.NotEqual(t, -1, i, "no %T is named %s", *new(T), name)
	return objects[i]
}

func (r release) pod(t *testing.T) corev1.PodTemplateSpec {
	return find[*appsv1.Deployment](t, r, name).Spec.Template
}

func (r release) config(t *testing.T) string {
	return find[*corev1.ConfigMap](t, r, name).Data["config.yaml"]
}

// settings are the keys of the gateway's file that its surroundings must agree with.
type settings struct {
	Listen      string
	ExternalURL string `json:"external_url"`
	Admin       struct{ Listen string }
	Shutdown    struct{ Delay, Timeout metav1.Duration }
}

func parseConfig(t *testing.T, config string) (s settings) {
	require.NoError(t, yaml.Unmarshal([]byte(config), &s))
	return s
}

// ports returns the client and the admin port, which must be open on all addresses.
func (s settings) ports(t *testing.T) (ports []int) {
	for _, listen := range []string{s.Listen, s.Admin.Listen} {
		port, err := strconv.Atoi(strings.TrimPrefix(listen, ":"))
		require.NoError(t, err)
		ports = append(ports, port)
	}
	return ports
}
