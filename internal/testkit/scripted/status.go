package scripted

import (
	"encoding/json"
	"fmt"
	"net/http"
)

// Status is what a coordinator says about itself. It begins ACTIVE, with one worker.
type Status struct {
	// Starting also fails each query at its first poll.
	Starting bool
	// State is ACTIVE, INACTIVE or SHUTTING_DOWN.
	State   string
	Workers int
	// OwnQueriesOnly is Trino's access control without the right to view others' queries: lists leave
	// them out, and their details are 403. Presto has no such check.
	OwnQueriesOnly bool
	// OtherRunning and Queued are added to the coordinator's counts of its own queries.
	OtherRunning    int
	Queued, Blocked int
	ReservedBytes   int64
}

// SetStatus changes the status through the function.
func (c *Coordinator) SetStatus(change func(*Status)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(&c.status)
}

func (c *Coordinator) currentStatus() (status Status, running int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	status = c.status
	status.Queued += c.held
	return status, status.OtherRunning + c.overall.now
}

func (c *Coordinator) info(w http.ResponseWriter, _ *http.Request) {
	status, _ := c.currentStatus()
	sendJSON(w, object{
		{"nodeVersion", object{{"version", c.options.Version}}}, {"environment", "scripted"},
		{"coordinator", true}, {"starting", status.Starting}, {"uptime", "1.00m"},
	})
}

func (c *Coordinator) state(w http.ResponseWriter, _ *http.Request) {
	status, _ := c.currentStatus()
	sendJSON(w, status.State)
}

func (c *Coordinator) load(w http.ResponseWriter, _ *http.Request) {
	status, running := c.currentStatus()
	sendJSON(w, object{
		{"runningQueries", running}, {"blockedQueries", status.Blocked}, {"queuedQueries", status.Queued},
		{"activeWorkers", status.Workers}, {"reservedMemory", json.Number(fmt.Sprintf("%d.0", status.ReservedBytes))},
	})
}

func (c *Coordinator) metrics(w http.ResponseWriter, _ *http.Request) {
	status, running := c.currentStatus()
	nodes := "trino_metadata_name_DiscoveryNodeManager_ActiveNodeCount"
	if c.trinoFrom(483) {
		nodes = "trino_node_name_CoordinatorNodeManager_ActiveNodeCount"
	}
	w.Header().Set("Content-Type", "application/openmetrics-text; version=1.0.0; charset=utf-8")
	for _, m := range (object{
		{"trino_execution_name_QueryManager_RunningQueries", running},
		{"trino_execution_name_QueryManager_QueuedQueries", status.Queued},
		{nodes, status.Workers},
		{"trino_memory_type_ClusterMemoryPool_name_general_Nodes", status.Workers},
		{"trino_memory_type_ClusterMemoryPool_name_general_ReservedDistributedBytes", status.ReservedBytes},
	}) {
		_, _ = fmt.Fprintf(w, "# TYPE %[1]s gauge\n%[1]s %[2]d.0\n", m.key, m.value)
	}
	_, _ = fmt.Fprintln(w, "# EOF")
}

const uiCookie = "Trino-UI-Token"

// uiToken changes at a restart, which ends Trino's UI logins.
func (c *Coordinator) uiToken() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.suffix
}

func (c *Coordinator) login(w http.ResponseWriter, r *http.Request) {
	target := "/ui/login.html"
	if c.accepts(r.PostFormValue("username"), r.PostFormValue("password")) {
		target = "/ui/"
		http.SetCookie(w, &http.Cookie{Name: uiCookie, Value: c.uiToken(), Path: "/ui", HttpOnly: true})
	}
	http.Redirect(w, r, c.base(r)+target, http.StatusSeeOther)
}

func (c *Coordinator) loginWithJSON(w http.ResponseWriter, r *http.Request) {
	var form struct{ Username, Password string }
	if json.NewDecoder(r.Body).Decode(&form) != nil || !c.accepts(form.Username, form.Password) {
		w.WriteHeader(http.StatusForbidden)
		return
	}
	http.SetCookie(w, &http.Cookie{Name: uiCookie, Value: c.uiToken(), Path: "/ui", HttpOnly: true})
	w.WriteHeader(http.StatusNoContent)
}

func (c *Coordinator) uiStats(w http.ResponseWriter, r *http.Request) {
	if cookie, err := r.Cookie(uiCookie); err != nil || cookie.Value != c.uiToken() {
		w.Header().Set("WWW-Authenticate", "Trino-Form-Login")
		http.Error(w, "Unauthorized", http.StatusUnauthorized)
		return
	}
	c.load(w, r)
}
