package client

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	"github.com/klauspost/compress/zstd"
)

// Response is one HTTP answer.
type Response struct {
	Status int
	Header http.Header
	// Body is decompressed; Header still says how it travelled.
	Body []byte
	// Page is the decoded Body of a 200 answer to a submission or a poll.
	Page Page
}

// Page is a result document.
type Page struct {
	ID               string
	InfoURI          string
	PartialCancelURI string
	NextURI          string
	Columns          []Column
	// Data is the rows as sent, or a spooled data object.
	Data json.RawMessage
	// Rows is Data decoded, unless it is spooled. Numbers are json.Number.
	Rows        [][]any `json:"-"`
	Stats       Stats
	Error       *QueryError
	UpdateType  string
	UpdateCount *int64
}

// Column describes a result column.
type Column struct{ Name, Type string }

// Stats is the part of a page's statistics that tests look at.
type Stats struct {
	State             string
	Queued            bool
	QueuedTimeMillis  int64
	ElapsedTimeMillis int64
	CPUTimeMillis     int64
	ProcessedRows     int64
	ProcessedBytes    int64
	PeakMemoryBytes   int64
}

// QueryError is a query's failure, as reported in its last page.
type QueryError struct {
	Message string
	Code    int    `json:"errorCode"`
	Name    string `json:"errorName"`
	Type    string `json:"errorType"`
}

func (e *QueryError) Error() string { return e.Name + ": " + e.Message }

// StatusError is an answer to a submission or a poll whose status is not 200.
type StatusError struct{ *Response }

func (e *StatusError) Error() string { return fmt.Sprintf("status %d: %.300s", e.Status, e.Body) }

func (r *Response) decodePage() error {
	if r.Status != http.StatusOK {
		return &StatusError{r}
	}
	if err := json.Unmarshal(r.Body, &r.Page); err != nil {
		return fmt.Errorf("not a result page: %w: %.300s", err, r.Body)
	}
	if !bytes.HasPrefix(r.Page.Data, []byte("[")) {
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(r.Page.Data))
	decoder.UseNumber()
	return decoder.Decode(&r.Page.Rows)
}

func readBody(response *http.Response) ([]byte, error) {
	switch response.Header.Get("Content-Encoding") {
	case "gzip":
		reader, err := gzip.NewReader(response.Body)
		if err != nil {
			return nil, err
		}
		return io.ReadAll(reader)
	case "zstd":
		reader, err := zstd.NewReader(response.Body)
		if err != nil {
			return nil, err
		}
		defer reader.Close()
		return io.ReadAll(reader)
	default:
		return io.ReadAll(response.Body)
	}
}
