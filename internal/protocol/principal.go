package protocol

import (
	"encoding/base64"
	"encoding/json"
	"strings"
)

// Principal returns the name in an Authorization header: Basic's user, or a
// JWT's claim. It verifies nothing; that is the coordinator's job.
func Principal(authorization, claim string) string {
	scheme, value, _ := strings.Cut(authorization, " ")
	value = strings.TrimSpace(value)
	switch strings.ToLower(scheme) {
	case "basic":
		pair, err := base64.StdEncoding.DecodeString(value)
		// Without a colon the whole value may be a secret.
		if user, _, ok := strings.Cut(string(pair), ":"); ok && err == nil {
			return user
		}
	case "bearer":
		if parts := strings.Split(value, "."); len(parts) == 3 {
			var claims map[string]any
			payload, _ := base64.RawURLEncoding.DecodeString(parts[1])
			_ = json.Unmarshal(payload, &claims) // an opaque token names nobody
			name, _ := claims[claim].(string)
			return name
		}
	}
	return ""
}
