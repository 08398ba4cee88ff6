package routing

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/presto-gateway/gateway/internal/protocol"
)

// documented returns docs/routing.md and its YAML blocks. The first block's
// clusters complete those that have none.
func documented(t *testing.T) (page string, examples []string) {
	content, err := os.ReadFile("../docs/routing.md")
	require.NoError(t, err)
	for _, block := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(string(content), -1) {
		if !strings.Contains(block[1], "clusters:") {
			block[1] += examples[0]
		}
		examples = append(examples, block[1])
	}
	return string(content), examples
}

func TestDocs_RecipesLoadAndDoWhatTheySay(t *testing.T) {
	dashboard := request("u", "SELECT 1", "X-Trino-Client-Tags", "dashboard")
	dashboard.ClientIP = "10.20.3.4"
	matching := map[string]Request{
		"loads":      request("u", "INSERT INTO t VALUES 1"),
		"raw-events": request("u", "SELECT * FROM raw.hits", "X-Trino-Catalog", "hive"),
		"dashboards": dashboard,
		"no-drops":   request("u", "DROP TABLE prod.web.hits"),
		"notebooks":  request("u", "SELECT 1", "X-Trino-Source", "Jupyter"),
	}
	_, examples := documented(t)
	for _, example := range examples {
		f := newFixture(t, "%s", example)
		assert.Empty(t, f.Route(request("u", "SELECT * FROM hive.web.hits")).Rule, example)
		for _, rule := range f.table.Load().rules.all {
			if req, ok := matching[rule.Name]; ok {
				assert.Equal(t, rule.Name, f.Route(req).Rule)
				delete(matching, rule.Name)
			}
		}
		assert.Zero(t, f.logged("rule failed"), example)
	}
	assert.Empty(t, matching, "recipes that the page has lost")
}

func TestDocs_ShowTheRealExplanation(t *testing.T) {
	page, examples := documented(t)
	f := newFixture(t, "%s", examples[1])
	f.Cluster("batch-1").update(func(h *health) { *h = health{engine: protocol.Trino, version: "434"} })
	req := request("etl", "INSERT INTO hive.web.daily SELECT * FROM hive.raw.hits", "X-Trino-Source", "airflow")
	assert.Contains(t, page, req.SQL+"'\n"+f.Explain(req).String()+"```")
}
