package protocol_test

import (
	"io"
	"net/http"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/presto-gateway/gateway/internal/testkit/client"
	"github.com/presto-gateway/gateway/internal/testkit/lab"
	"github.com/presto-gateway/gateway/internal/testkit/scripted"
	"github.com/presto-gateway/gateway/test/harness"
)

// shutDownDuringRequests sends SIGTERM during a long poll and in the middle of a page.
func shutDownDuringRequests(t *testing.T, r *rig) {
	r = r.as(client.Options{NewConnections: true})
	polling, reading := r.begin(quick), r.begin(large)
	poll, stalledPoll := r.longPoll(polling)
	stalledPage := r.a.Inject(scripted.Polls, 1, scripted.StallBody(300_000))
	_, _, page := r.send(r.poll(reading)).head()

	var stopping sync.WaitGroup
	stopping.Go(r.Stop)
	r.AwaitLog("shutting down")
	status, _ := r.Admin("GET", "/readyz", "")
	assert.Equal(t, http.StatusServiceUnavailable, status)
	stalledPoll.Lift()
	stalledPage.Lift()
	assert.Contains(t, string(poll.answer().Body), `"data":[[2]]`)
	_, err := io.Copy(io.Discard, page)
	assert.NoError(t, err)
	stopping.Wait()

	assert.Empty(t, r.a.Requests(scripted.Cancels))
	assert.Empty(t, harness.Audit("ended", r.Gateway))
	r.Restart()
	r.finishLarge(reading)
	assert.Equal(t, quick, r.endsAs(r.finish(polling), "finished").SQL)
}

func TestAShutdownFinishesRequestsAndCancelsNothing(t *testing.T) {
	shutDownDuringRequests(t, alone(t, setup{settings: noGrace}))
}

func TestAStoppingGatewayMovesKeptAliveClientsAway(t *testing.T) {
	lab.RequireReal(t) // only a process can be killed before its delay is over
	r := alone(t, setup{binary: harness.Build(t), settings: "shutdown: {delay: 1h}"})
	q := r.begin(quick)
	w := r.send(r.poll(q))
	w.answer()

	r.Terminate()
	defer r.Kill()
	r.AwaitLog("shutting down")
	assert.Contains(t, string(w.send(r.poll(q)).answer().Body), `"data":[[2]]`)
	_, err := w.reader.ReadByte()
	assert.Equal(t, io.EOF, err)
}

func TestARequestThatOutlastsTheShutdownIsNoDisconnect(t *testing.T) {
	r := alone(t, setup{settings: noGrace + "shutdown: {timeout: 100ms}"}).as(client.Options{NewConnections: true})
	q := r.begin(quick)
	r.longPoll(q)
	r.Restart()
	assert.Contains(t, r.Log(), "shutdown.timeout has passed")

	later := r.begin(slow)
	r.dropPoll(later)
	r.endsAs(later, "disconnected")
	r.endsAs(r.finish(q), "finished")
}

func TestARestartedGatewayClosesTheRecordsLeftOpen(t *testing.T) {
	closeRecordsLeftOpen(t, alone(t, setup{settings: "cancel: {abandon_after: 1500ms}"}), (*harness.Gateway).Stop)
}

func closeRecordsLeftOpen(t *testing.T, r *rig, stop func(*harness.Gateway)) {
	running, unpolled := r.begin(slow), r.submit(write)
	stop(r.Gateway)
	r.Restart()
	r.a.AwaitCanceled(t, running.ID())
	assert.Equal(t, slow, r.endsAs(running, "abandoned").SQL)
	assert.Equal(t, write, r.endsAs(unpolled, "abandoned").SQL)
	assert.Zero(t, r.runs(write))
}

func TestTheBinary(t *testing.T) {
	lab.RequireReal(t) // linking it takes seconds
	binary := harness.Build(t)
	each(t, map[string]func(*testing.T){
		"finishes requests on SIGTERM": func(t *testing.T) {
			shutDownDuringRequests(t, start(t, setup{binary: binary, settings: noGrace}))
		},
		"closes the records that SIGKILL left open": func(t *testing.T) {
			closeRecordsLeftOpen(t, start(t, setup{binary: binary, settings: "cancel: {abandon_after: 3s}"}), (*harness.Gateway).Kill)
		},
		"goes on after SIGKILL at every step": func(t *testing.T) {
			r := start(t, setup{binary: binary, down: true}).as(client.Options{NewConnections: true})
			q, canceled := r.submit(write), r.submit(quick)
			r.cancel(canceled.NextURI())
			r.up()
			for !q.Done() {
				r.Kill()
				r.Restart()
				r.next(q)
			}
			assert.Equal(t, write, r.endsAs(r.finish(q), "finished").SQL)
			r.fails(canceled, "USER_CANCELED")
			assert.Len(t, r.a.Queries(), 1)
		},
		"goes on after SIGKILL during a hand-over": func(t *testing.T) {
			r := start(t, setup{binary: binary, down: true, settings: patient}).as(client.Options{NewConnections: true})
			q := r.submit(write)
			stall := r.a.Inject(scripted.Submits, 1, scripted.StallAfter())
			r.up()
			r.AwaitLog("cluster is healthy")
			r.send(r.poll(q))
			stall.AwaitHits(t, 1)
			r.Kill()
			r.Restart()
			r.endsAs(r.finish(q), "finished")
			assert.Equal(t, 1, r.runs(write))
		},
		"goes on after SIGKILL in the middle of a page": func(t *testing.T) {
			r := start(t, setup{binary: binary}).as(client.Options{NewConnections: true})
			q := r.begin(large)
			r.a.Inject(scripted.Polls, 1, scripted.StallBody(300_000))
			_, _, page := r.send(r.poll(q)).head()
			r.Kill()
			_, err := io.Copy(io.Discard, page)
			require.Error(t, err)
			r.Restart()
			r.finishLarge(q)
		},
	}, func(t *testing.T, test func(*testing.T)) { test(t) })
}
