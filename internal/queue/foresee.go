package queue

// Foresee returns the cluster on which a new query would get a slot, or "" if
// all are full. running holds the slots in use, by cluster.
func (d *Demand) Foresee(running map[string]int) string {
	return (&scheduler{byCluster: running}).pick(d, "", false)
}
