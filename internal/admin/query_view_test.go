package admin

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/presto-gateway/gateway/internal/config"
	"github.com/presto-gateway/gateway/internal/queue"
)

func TestLinksKeepThePathOfTheExternalURL(t *testing.T) {
	a := &api{Options: Options{Config: func() *config.Config { return &config.Config{ExternalURL: "https://example.com/sql"} }}}
	var rec queue.Record
	rec.State, rec.QueryID = queue.Ended, "q1"
	want := links{Page: "https://example.com/sql/ui/query.html?q1", Plan: "https://example.com/sql/ui/plan.html?q1"}
	assert.Equal(t, want, a.viewQuery(&rec).Links)
}
