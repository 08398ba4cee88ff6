// Package real_test holds the tests that need real Presto and Trino coordinators.
// They share one package so that they share the JVMs.
package real_test

import (
	"testing"

	"github.com/presto-gateway/gateway/internal/testkit/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }
