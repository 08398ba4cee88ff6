package protocol

import (
	"math/rand/v2"
	"net/http"
	"time"
)

// IsTransient reports whether a status asks for the same request again later.
func IsTransient(status int) bool {
	switch status {
	case http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout, http.StatusTooManyRequests:
		return true
	}
	return false
}

// Backoff is the pause after a request has failed once more than earlier
// times: from about 50 ms up to 1 s, with jitter so that retries spread out.
func Backoff(earlier int) time.Duration {
	ceiling := min(50*time.Millisecond<<min(earlier, 5), time.Second)
	return ceiling/2 + rand.N(ceiling/2)
}
