package coordinator

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestADetailBecomesAReport(t *testing.T) {
	for name, example := range map[string]struct {
		detail string
		want   Report
	}{
		"units are converted, and what cannot be read is zero": {
			`{"state":"FAILED","errorCode":{"name":"USER_CANCELED"},"queryStats":{"createTime":1,"queuedTime":"1500.00us",
			"totalCpuTime":"1.50m","rawInputPositions":3,"rawInputDataSize":"1.5kB","peakUserMemoryReservation":12}}`,
			Report{State: Failed, Ended: true, Final: true, ErrorName: "USER_CANCELED", Queued: 1500 * time.Microsecond, CPU: 90 * time.Second, Rows: 3, Bytes: 1536},
		},
		"the raw input counts where there is one, even at zero": {
			`{"state":"FINISHED","finalQueryInfo":false,"queryStats":{"rawInputPositions":0,"rawInputDataSize":"0B","processedInputPositions":7,"processedInputDataSize":"9B"}}`,
			Report{State: Finished, Ended: true},
		},
		"otherwise it counts what pages count": {
			`{"state":"FINISHED","finalQueryInfo":true,"updateType":"DROP TABLE","queryStats":{"outputPositions":0,"processedInputPositions":7,
			"processedInputDataSize":"99B","physicalInputDataSize":"4B","internalNetworkInputDataSize":"5B"}}`,
			Report{State: Finished, Ended: true, Final: true, UpdateType: "DROP TABLE", NoOutput: true, Rows: 7, Bytes: 9},
		},
		"a failure without its cause is no end yet": {`{"state":"FAILED"}`, Report{State: Failed, Final: true}},
		"silence is measured on the coordinator's clock": {
			`{"state":"RUNNING","finalQueryInfo":false,"queryStats":{"createTime":"2020-01-01T01:00:00.000+01:00","elapsedTime":"10.00s","lastHeartbeat":"2020-01-01T00:00:07.000Z"}}`,
			Report{State: "RUNNING", Elapsed: 10 * time.Second, Unpolled: new(3 * time.Second)},
		},
	} {
		var detail queryInfo
		require.NoError(t, json.Unmarshal([]byte(example.detail), &detail), name)
		assert.Equal(t, example.want, detail.report(), name)
	}
}

func TestTheAnswersDateCorrectsARoundedElapsedTime(t *testing.T) {
	var detail queryInfo
	require.NoError(t, json.Unmarshal([]byte(`{"state":"RUNNING","queryStats":
		{"createTime":"2020-01-01T00:00:00Z","elapsedTime":"1.25h","lastHeartbeat":"2020-01-01T01:14:50Z"}}`), &detail))
	rounded := time.Date(2020, 1, 1, 1, 15, 0, 0, time.UTC)
	for ahead, want := range map[time.Duration]time.Duration{
		15 * time.Second: 25 * time.Second, -8 * time.Second: 3 * time.Second, 5 * time.Minute: 10 * time.Second,
	} {
		detail.date = rounded.Add(ahead)
		assert.Equal(t, want, *detail.report().Unpolled, ahead)
	}
}
