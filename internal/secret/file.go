package secret

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2/maybe"
)

const minLength = 32

// LoadOrCreate returns the secret kept in dir, and generates it the first time.
func LoadOrCreate(dir string) (string, error) {
	path := filepath.Join(dir, "secret")
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		data = []byte(rand.Text() + rand.Text() + "\n")
		err = maybe.WriteFile(path, data, 0o600)
	}
	if err != nil {
		return "", fmt.Errorf("cannot keep a secret in data_dir; make it writable, or set secrets: %w", err)
	}
	secret := strings.TrimSpace(string(data))
	if len(secret) < minLength {
		return "", fmt.Errorf("%s holds fewer than %d characters; delete it to get a new secret", path, minLength)
	}
	return secret, nil
}
