package queue

import "cmp"

// scheduler decides who runs, in process; lua/scheduler.lua is its twin.
//
// Every step ends with dispatch, so no waiting query could ever run. A new
// query that finds room therefore overtakes nobody.
type scheduler struct {
	records   map[string]*Record
	byUser    tally // slots
	byCluster tally
	lanes     map[string]*lane
	waiters   map[string]*waiter // by user, while they have a query in line
	grants    ordered            // keys, by when a reserved slot is taken back
	drains    Drains
	now       Instant // of the step under way
	latest    Instant // the last stamp
	wake      func(key string)
}

// lane is where queries with the same candidates compete.
type lane struct {
	demand Demand
	ready  ordered // users under their limit, by share, then longest wait
}

// waiter is a user with queries in line.
type waiter struct {
	maxRunning, weight int
	lines              map[string]*ordered // keys by lane, Front first, then by arrival
	// served is when a query of theirs last gave up its slot. Their wait counts
	// from then, or an old backlog would win every tie.
	served Instant
}

// tally counts by name, and forgets a name at zero.
type tally map[string]int

func (t tally) add(name string, n int) {
	if t[name] += n; t[name] == 0 {
		delete(t, name)
	}
}

func hasRoom(used, limit int) bool { return limit == 0 || used < limit }

// stamp is now, but after every earlier stamp, even if the callers' clocks differ a little.
func (s *scheduler) stamp() Instant {
	s.latest = max(s.now, s.latest+1)
	return s.latest
}

// learn takes over what a replica knows about a lane and a user's limits.
func (s *scheduler) learn(user string, d *Demand) {
	if s.lanes[d.Lane] == nil {
		s.lanes[d.Lane] = &lane{}
	}
	s.lanes[d.Lane].demand = d.ofLane()
	if w := s.waiters[user]; w != nil {
		w.maxRunning, w.weight = d.MaxRunning, d.Weight
		s.rank(user)
	}
}

// rank puts a user in their right place in each lane that they wait in.
func (s *scheduler) rank(user string) {
	w := s.waiters[user]
	if w == nil {
		return
	}
	running := s.byUser[user]
	for name, line := range w.lines {
		ready := &s.lanes[name].ready
		ready.remove(user)
		if head, ok := line.first(); !ok {
			delete(w.lines, name)
		} else if hasRoom(running, w.maxRunning) {
			ready.put(ranked{score: float64(running) / float64(w.weight), tie: max(head.tie, w.served), name: user})
		}
	}
	if len(w.lines) == 0 {
		delete(s.waiters, user)
	}
}

func (s *scheduler) enqueue(e *Entry, d *Demand) {
	s.withdraw(e)
	w := s.waiters[e.User]
	if w == nil {
		w = &waiter{lines: map[string]*ordered{}}
		s.waiters[e.User] = w
	}
	if w.lines[e.Lane] == nil {
		w.lines[e.Lane] = &ordered{}
	}
	place := ranked{tie: cmp.Or(e.Joined, e.Arrived), name: e.Key}
	if e.Priority != Normal {
		place.score = -1
	}
	w.lines[e.Lane].put(place)
	e.State, e.Cluster = Waiting, ""
	s.learn(e.User, d)
}

// withdraw takes a query out of its line and out of its slot. The caller sets its state.
func (s *scheduler) withdraw(e *Entry) {
	if e.State == Waiting {
		s.waiters[e.User].lines[e.Lane].remove(e.Key)
	}
	if e.Slot {
		e.Slot = false
		s.byUser.add(e.User, -1)
		s.byCluster.add(e.Cluster, -1)
		if w := s.waiters[e.User]; w != nil && e.QueryID != "" {
			w.served = s.stamp()
		}
	}
	s.grants.remove(e.Key)
	s.rank(e.User)
}

func (s *scheduler) park(e *Entry) {
	s.withdraw(e)
	e.State, e.Cluster = Parked, ""
}

// occupy counts a query on its cluster.
func (s *scheduler) occupy(e *Entry) {
	if e.Slot || e.Priority == Bypass || e.Progress.Ended != 0 {
		return
	}
	e.Slot = true
	s.byUser.add(e.User, 1)
	s.byCluster.add(e.Cluster, 1)
	s.rank(e.User)
}

// pick returns the best cluster with room, or "". It keeps to current if it can.
func (s *scheduler) pick(d *Demand, current string, bypass bool) string {
	var best ranked
	for i, c := range d.Clusters {
		running := s.byCluster[c.Name]
		if (!bypass && !hasRoom(running, c.MaxRunning)) || (!d.Pinned && s.drains[c.Name] > 0) {
			continue
		}
		option := ranked{tie: Instant(i), name: c.Name}
		switch {
		case c.Avoid:
			option.score = lastResort
		case c.Name == current:
			return current
		case d.ByLoad:
			option.score = float64(running) / float64(c.Weight)
		}
		if best.name == "" || option.less(best) {
			best = option
		}
	}
	return best.name
}

// lastResort is a load beyond any real one.
const lastResort = 1e12

// seat gives up a query's slot for the best one that d allows, and reports whether there was one.
func (s *scheduler) seat(e *Entry, d *Demand) bool {
	current, bypass := "", e.Priority == Bypass
	if e.State == Admitted {
		current = e.Cluster // overlapping hand-overs must agree
	}
	s.withdraw(e)
	e.State, e.Cluster = Admitted, ""
	if bypass || hasRoom(s.byUser[e.User], d.MaxRunning) {
		e.Cluster = s.pick(d, current, bypass)
	}
	if e.Cluster != "" {
		s.occupy(e)
	}
	return e.Cluster != ""
}

// dispatch grants slots until no waiting query could use one.
func (s *scheduler) dispatch() {
	for len(s.waiters) > 0 {
		e, cluster := s.nextInLine()
		if e == nil {
			return
		}
		s.park(e)
		if until := e.Polled.Add(e.Patience); until > s.now {
			e.State, e.Cluster = Granted, cluster
			s.occupy(e)
			s.grants.schedule(e.Key, until)
			s.wake(e.Key)
		}
	}
}

// nextInLine finds the user with the best claim in a lane that has room, and
// the first of that user's queries that could run.
func (s *scheduler) nextInLine() (e *Entry, cluster string) {
	var user, head ranked
	open := map[string]string{}
	for name, lane := range s.lanes {
		top, ok := lane.ready.first()
		if !ok {
			continue
		}
		if open[name] = s.pick(&lane.demand, "", false); open[name] != "" && (user.tie == 0 || top.less(user)) {
			user = top
		}
	}
	if user.tie == 0 {
		return nil, ""
	}
	for name, line := range s.waiters[user.name].lines {
		if first, _ := line.first(); open[name] != "" && (cluster == "" || first.less(head)) {
			head, cluster = first, open[name]
		}
	}
	return &s.records[head.name].Entry, cluster
}
