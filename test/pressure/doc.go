// Package pressure tests a gateway process under crowds of connections, large
// and stalled requests, and outputs that hang. It reads the process's memory
// from /proc, so it runs on Linux only.
package pressure
