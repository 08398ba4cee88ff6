package real_test

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/presto-gateway/gateway/internal/testkit/lab"
)

func TestLabPythonHasTheClients(t *testing.T) {
	for engine, modules := range map[lab.Engine]string{lab.Presto: "prestodb, pyhive.presto", lab.Trino: "trino"} {
		output, err := exec.CommandContext(t.Context(), lab.Python(t, engine), "-c", "import "+modules).CombinedOutput()
		require.NoError(t, err, "%s", output)
	}
}
