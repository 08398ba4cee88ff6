package listener

const (
	// maxDescriptors stands in for a limit that is larger, or unknown.
	maxDescriptors = 1 << 20
	// minReserve covers the admin port, refusals, a pool of Redis connections, probes, cancels and files.
	minReserve = 160
)

// Shares is how many connections each port can have within a limit on descriptors.
type Shares struct{ Descriptors, Clients, Admin int }

// ProcessShares divides this process's limit.
func ProcessShares() Shares { return divide(descriptorLimit()) }

// divide counts two descriptors for a client: its own, and one toward its coordinator.
func divide(descriptors int) Shares {
	reserve := min(descriptors/2, max(minReserve, descriptors/128))
	return Shares{Descriptors: descriptors, Clients: max(1, (descriptors-reserve)/2), Admin: max(1, reserve/4)}
}
