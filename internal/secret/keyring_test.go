package secret

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func keyring(t *testing.T, secrets ...string) *Keyring {
	keys, err := NewKeyring(secrets)
	require.NoError(t, err)
	return keys
}

func TestASealOpensOnlyForItsOwnerAndSecret(t *testing.T) {
	sealed := keyring(t, "old").Seal([]byte("password"), "query")
	assert.NotContains(t, string(sealed), "password")

	plain, err := keyring(t, "new", "old").Open(sealed, "query")
	require.NoError(t, err)
	assert.Equal(t, "password", string(plain))

	_, err = keyring(t, "old").Open(sealed, "another query")
	assert.Error(t, err)
	_, err = keyring(t, "new").Open(sealed, "query")
	assert.Error(t, err)
	for i := range sealed {
		_, err = keyring(t, "old").Open(sealed[:i], "query")
		assert.Error(t, err)
	}
}

func TestTheGeneratedSecretIsKept(t *testing.T) {
	dir := t.TempDir()
	first, err := LoadOrCreate(dir)
	require.NoError(t, err)
	again, err := LoadOrCreate(dir)
	require.NoError(t, err)
	assert.Equal(t, first, again)
	other, err := LoadOrCreate(t.TempDir())
	require.NoError(t, err)
	assert.NotEqual(t, first, other)

	require.NoError(t, os.WriteFile(filepath.Join(dir, "secret"), []byte("short"), 0o600))
	_, err = LoadOrCreate(dir)
	assert.ErrorContains(t, err, "fewer than 32 characters")
}
