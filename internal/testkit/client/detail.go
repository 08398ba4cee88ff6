package client

import (
	"context"
	"encoding/json"
	"net/http"
	"time"
)

// Detail is the part of /v1/query/{id} that says how a query stands.
type Detail struct {
	QueryID   string
	State     string
	Query     string
	ErrorCode struct {
		Code       int
		Name, Type string
	}
	FailureInfo struct{ Message string }
	UpdateType  string
	// FinalQueryInfo says that its figures will change no more.
	FinalQueryInfo bool
	QueryStats     struct {
		CreateTime, LastHeartbeat time.Time
		// Durations and sizes are as the engines write them, such as "1.50s" and "2kB".
		ElapsedTime, QueuedTime, TotalCPUTime                               string
		RawInputDataSize, ProcessedInputDataSize, PeakUserMemoryReservation string
		RawInputPositions, ProcessedInputPositions, OutputPositions         *int64
	}
}

// Detail fetches /v1/query/{id}. A status other than 200 gives a *StatusError.
func (c *Client) Detail(ctx context.Context, id string) (Detail, error) {
	var detail Detail
	response, err := c.Do(ctx, http.MethodGet, "/v1/query/"+id, "")
	if err != nil {
		return detail, err
	}
	if response.Status != http.StatusOK {
		return detail, &StatusError{response}
	}
	err = json.Unmarshal(response.Body, &detail)
	return detail, err
}
