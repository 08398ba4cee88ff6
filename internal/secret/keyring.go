// Package secret owns the keys that derive from the configured secrets.
package secret

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"hash"
	"sync"
)

// SignatureSize is the length of a signature.
const SignatureSize = 16

const sealVersion = 1

// Keyring signs and seals with the first secret, and accepts what any of them made.
type Keyring struct {
	keys []*key
}

type key struct {
	signers sync.Pool
	sealer  cipher.AEAD
}

// signer is an HMAC with room for its sum, so that signing allocates nothing.
type signer struct {
	hash.Hash
	sum [sha256.Size]byte
}

// NewKeyring derives the keys of one or more secrets.
func NewKeyring(secrets []string) (*Keyring, error) {
	ring := &Keyring{}
	for _, secret := range secrets {
		material, err := hkdf.Key(sha256.New, []byte(secret), nil, "presto-gateway v1", 64)
		if err != nil {
			return nil, err
		}
		block, err := aes.NewCipher(material[32:])
		if err != nil {
			return nil, err
		}
		k := &key{}
		k.signers.New = func() any { return &signer{Hash: hmac.New(sha256.New, material[:32])} }
		if k.sealer, err = cipher.NewGCMWithRandomNonce(block); err != nil {
			return nil, err
		}
		ring.keys = append(ring.keys, k)
	}
	return ring, nil
}

func (k *key) sign(message []byte) [SignatureSize]byte {
	s := k.signers.Get().(*signer)
	defer k.signers.Put(s)
	s.Reset()
	_, _ = s.Write(message) // a hash never fails
	return [SignatureSize]byte(s.Sum(s.sum[:0]))
}

// Sign returns the signature of message. It also serves as a digest of
// credentials that nobody without the secret can test guesses against.
func (r *Keyring) Sign(message []byte) [SignatureSize]byte { return r.keys[0].sign(message) }

// Verify reports whether signature is that of message.
func (r *Keyring) Verify(message, signature []byte) bool {
	for _, k := range r.keys {
		if want := k.sign(message); hmac.Equal(want[:], signature) {
			return true
		}
	}
	return false
}

// Seal encrypts plain so that it opens only for the same owner.
func (r *Keyring) Seal(plain []byte, owner string) []byte {
	return r.keys[0].sealer.Seal([]byte{sealVersion}, nil, plain, []byte(owner))
}

// Open decrypts what Seal returned.
func (r *Keyring) Open(sealed []byte, owner string) ([]byte, error) {
	if len(sealed) > 0 && sealed[0] == sealVersion {
		for _, k := range r.keys {
			if plain, err := k.sealer.Open(nil, nil, sealed[1:], []byte(owner)); err == nil {
				return plain, nil
			}
		}
	}
	return nil, errors.New("none of the configured secrets opens it")
}
