package real_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/presto-gateway/gateway/internal/audit"
	"github.com/presto-gateway/gateway/internal/testkit/lab"
	"github.com/presto-gateway/gateway/test/harness"
)

// withOneSlot runs a Python client through a gateway with one slot, and checks that its statements
// end as wanted.
func withOneSlot(t *testing.T, library pythonClient, use func(*python), want ...audit.Outcome) {
	l := startLimited(t, lab.Coordinators(t, library.engine(), 1)[0])
	use(startPython(t, pythonOptions{Client: library, URL: l.gateway.URL}))

	var got []audit.Outcome
	for _, record := range harness.Audit("submitted", l.gateway) {
		got = append(got, harness.AwaitEnded(record.ID, l.gateway).Outcome)
	}
	assert.Equal(t, want, got)
}

func TestCursor_FetchoneAndAHalfReadResultDoNotStallTheNextStatement(t *testing.T) {
	t.Parallel()
	sideBySide(t, []pythonClient{prestoPython, trinoPython, pyHive}, func(t *testing.T, library pythonClient) {
		withOneSlot(t, library, func(p *python) {
			assert.Equal(t, []string{"[1]"}, p.firstRows(1, "SELECT 1"))
			assert.Equal(t, []string{"[0]", "[1]"}, p.firstRows(2, "SELECT nationkey FROM tpch.tiny.nation ORDER BY 1"))
			assert.Equal(t, []string{"[3]"}, p.rows("SELECT 3"))
		}, audit.Finished, audit.Finished, audit.Finished)
	})
}

// The client first tries EXECUTE IMMEDIATE, and does not read that statement's result.
func TestCursor_TrinoPythonsFirstExecuteWithParametersDoesNotStall(t *testing.T) {
	t.Parallel()
	withOneSlot(t, trinoPython, func(p *python) {
		assert.Equal(t, []string{"[42]"}, p.firstRows(1, "SELECT ? + 1", 41))
	}, audit.Finished, audit.Finished)
}

func TestCursor_AHalfReadResultOfManyPagesDoesNotStallOnPresto(t *testing.T) {
	t.Parallel()
	withOneSlot(t, prestoPython, func(p *python) {
		require.Len(t, p.firstRows(10, manyPages), 10)
		assert.Equal(t, []string{"[2]"}, p.rows("SELECT 2"))
	}, audit.Finished, audit.Finished)
}

// Trino runs a query until it has handed out its last row, so the slot is in use until then.
func TestCursor_AHalfReadResultOfManyPagesDoesNotStallOnTrinoOnceCanceled(t *testing.T) {
	t.Parallel()
	withOneSlot(t, trinoPython, func(p *python) {
		require.Len(t, p.firstRows(10, manyPages), 10)
		p.cancel()
		assert.Equal(t, []string{"[2]"}, p.rows("SELECT 2"))
	}, audit.Canceled, audit.Finished)
}
