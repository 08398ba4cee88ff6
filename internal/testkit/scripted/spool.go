package scripted

import (
	"cmp"
	"crypto/rand"
	"net/http"
)

// Segment is a run of rows in Trino's spooling protocol, in the json encoding. By default it is
// downloaded from the coordinator, and is gone once acknowledged.
type Segment struct {
	Rows [][]any
	// Inline puts the rows in the page.
	Inline bool
	// StorageURL, if set, is the segment's uri. The test serves it.
	StorageURL string
	// RedirectURL, if set, is where the coordinator's download route sends the client.
	RedirectURL string
}

// spool returns the data object for segments. It needs the mutex.
func (c *Coordinator) spool(r *http.Request, q *query, segments []Segment) object {
	described := make([]object, len(segments))
	for i, segment := range segments {
		content := encode(segment.Rows, false)
		metadata := object{{"rowOffset", q.rows}, {"rowsCount", len(segment.Rows)}, {"segmentSize", len(content)}}
		q.rows += len(segment.Rows)
		if segment.Inline {
			described[i] = object{{"type", "inline"}, {"data", content}, {"metadata", metadata}}
			continue
		}
		name := rand.Text()
		c.segments[name] = segment
		described[i] = object{
			{"type", "spooled"},
			{"uri", cmp.Or(segment.StorageURL, c.base(r)+"/v1/spooled/download/"+name)},
			{"ackUri", c.base(r) + "/v1/spooled/ack/" + name},
			{"metadata", metadata}, {"headers", object{}},
		}
	}
	return object{{"encoding", "json"}, {"segments", described}}
}

func (c *Coordinator) download(w http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	segment, found := c.segments[r.PathValue("segment")]
	c.mu.Unlock()
	switch {
	case !found:
		http.NotFound(w, r)
	case segment.RedirectURL != "":
		http.Redirect(w, r, segment.RedirectURL, http.StatusSeeOther)
	default:
		w.Header().Set("Content-Type", "application/octet-stream")
		_, _ = w.Write(encode(segment.Rows, false))
	}
}

func (c *Coordinator) acknowledge(_ http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.segments, r.PathValue("segment"))
}
