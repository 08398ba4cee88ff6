package query

import (
	"encoding/json"
	"strconv"
	"strings"

	"github.com/presto-gateway/gateway/internal/audit"
)

// queryDetail is what the audit needs of a coordinator's /v1/query/{id}.
type queryDetail struct {
	State       string
	UpdateType  string
	ErrorCode   struct{ Name string }
	FailureInfo struct{ Message string }
	QueryStats  struct {
		QueuedTime, TotalCPUTime                    quantity
		RawInputPositions                           int64
		RawInputDataSize, PeakUserMemoryReservation quantity
	}
}

func (d *queryDetail) ending() (ending audit.Ending, done bool) {
	stats := &d.QueryStats
	return audit.Ending{
		Outcome: OutcomeOf(d.ErrorCode.Name), ErrorName: d.ErrorCode.Name, ErrorMessage: clip(d.FailureInfo.Message, 8<<10),
		QueuedMillis: int64(stats.QueuedTime), CPUMillis: int64(stats.TotalCPUTime),
		ProcessedRows: stats.RawInputPositions, ProcessedBytes: int64(stats.RawInputDataSize),
		PeakMemoryBytes: int64(stats.PeakUserMemoryReservation), UpdateType: d.UpdateType,
	}, d.State == "FINISHED" || (d.State == "FAILED" && d.ErrorCode.Name != "")
}

// quantity is a duration such as "1.50s" in milliseconds, or a size such as
// "2kB" in bytes. One that cannot be read is zero.
type quantity float64

func (q *quantity) UnmarshalJSON(data []byte) error {
	var text string
	_ = json.Unmarshal(data, &text)
	unit := strings.TrimLeft(text, "0123456789.")
	number, _ := strconv.ParseFloat(strings.TrimSuffix(text, unit), 64)
	*q = quantity(number * map[string]float64{
		"ns": 1e-6, "us": 1e-3, "ms": 1, "s": 1e3, "m": 60e3, "h": 3600e3, "d": 86400e3,
		"B": 1, "kB": 1 << 10, "MB": 1 << 20, "GB": 1 << 30, "TB": 1 << 40, "PB": 1 << 50,
	}[unit])
	return nil
}
