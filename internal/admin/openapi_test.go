package admin

import (
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// test/admin holds the answers against the schemas.
func TestOpenAPIHasExactlyTheServedRoutes(t *testing.T) {
	doc, err := openapi3.NewLoader().LoadFromData([]byte(openAPI))
	require.NoError(t, err)
	require.NoError(t, doc.Validate(t.Context()))

	described, served := map[string]bool{}, map[string]bool{} // to whether it is open
	for path, item := range doc.Paths.Map() {
		for method, operation := range item.Operations() {
			described[method+" "+path] = operation.Security != nil && len(*operation.Security) == 0
		}
	}
	for _, r := range (&api{}).routes() {
		served[r.method+" "+strings.NewReplacer("{$}", "", "...", "").Replace(r.path)] = r.needs == anyone
	}
	assert.Equal(t, served, described)
}
