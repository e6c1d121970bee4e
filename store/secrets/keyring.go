// Package secrets encrypts jobs' secrets before they are stored, under keys that can be rotated.
package secrets

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"

	"example.com/kiln/jobs"
)

const keyBytes = 32

// NewKey returns a random key, as ParseKeyring reads it.
func NewKey() string {
	key := make([]byte, keyBytes)
	_, _ = rand.Read(key) // It never fails.
	return base64.StdEncoding.EncodeToString(key)
}

// Keyring seals with its first key and opens with any. The zero value has none.
type Keyring struct{ keys []key }

type key struct {
	// id is the prefix of every value that the key has sealed.
	id   string
	aead cipher.AEAD
}

// ParseKeyring reads keys that are separated by commas. Each is 32 bytes in base64.
func ParseKeyring(text string) (Keyring, error) {
	var keyring Keyring
	if text == "" {
		return keyring, nil
	}
	for i, part := range strings.Split(text, ",") {
		material, err := base64.StdEncoding.DecodeString(strings.TrimSpace(part))
		if err != nil || len(material) != keyBytes {
			return Keyring{}, fmt.Errorf("secret key %d is not %d bytes in base64; make one with `head -c %[2]d /dev/urandom | base64`", i+1, keyBytes)
		}
		block, err := aes.NewCipher(material)
		if err != nil {
			return Keyring{}, err
		}
		aead, err := cipher.NewGCMWithRandomNonce(block)
		if err != nil {
			return Keyring{}, err
		}
		sum := sha256.Sum256(material)
		keyring.keys = append(keyring.keys, key{id: "aes256gcm:" + hex.EncodeToString(sum[:4]) + ":", aead: aead})
	}
	return keyring, nil
}

// Has says whether the job has any secret.
func Has(job *jobs.Job) bool {
	return len(job.Secrets) > 0 || job.Setup != nil && len(job.Setup.Secrets) > 0
}

// Seal encrypts the job's secrets, each bound to its tenant and its name. Its error is a *jobs.FieldError.
func (r Keyring) Seal(tenant string, job *jobs.Job) error {
	return rewrite(job, func(name, value string) (string, error) {
		if len(r.keys) == 0 {
			return "", &jobs.FieldError{Field: "secrets", Problem: "this server has no key to encrypt them with; its operator must set KILN_SECRET_KEYS"}
		}
		sealed := r.keys[0].aead.Seal(nil, nil, []byte(value), binding(tenant, name))
		return r.keys[0].id + base64.StdEncoding.EncodeToString(sealed), nil
	})
}

// Open undoes Seal.
func (r Keyring) Open(tenant string, job *jobs.Job) error {
	return rewrite(job, func(name, value string) (string, error) {
		for _, key := range r.keys {
			if encoded, ours := strings.CutPrefix(value, key.id); ours {
				sealed, _ := base64.StdEncoding.DecodeString(encoded) // Damaged base64 makes Open fail.
				plain, err := key.aead.Open(nil, nil, sealed, binding(tenant, name))
				if err != nil {
					return "", fmt.Errorf("open a secret of the job: %w", err)
				}
				return string(plain), nil
			}
		}
		return "", errors.New("this worker's KILN_SECRET_KEYS lacks the key of the job's secrets")
	})
}

// SealAll is like Seal, for values by their names. It returns a new map.
func (r Keyring) SealAll(tenant string, values map[string]string) (map[string]string, error) {
	holder := jobs.Job{Secrets: values}
	err := r.Seal(tenant, &holder)
	return holder.Secrets, err
}

// OpenAll undoes SealAll.
func (r Keyring) OpenAll(tenant string, values map[string]string) (map[string]string, error) {
	holder := jobs.Job{Secrets: values}
	err := r.Open(tenant, &holder)
	return holder.Secrets, err
}

func binding(tenant, name string) []byte { return []byte(tenant + "\x00" + name) }

// rewrite gives the job new maps, since it may share its own with a batch's defaults.
func rewrite(job *jobs.Job, change func(name, value string) (string, error)) error {
	sets := []*map[string]string{&job.Secrets}
	if job.Setup != nil {
		job.Setup = new(*job.Setup)
		sets = append(sets, &job.Setup.Secrets)
	}
	for _, set := range sets {
		if len(*set) == 0 {
			continue
		}
		changed := make(map[string]string, len(*set))
		for name, value := range *set {
			var err error
			if changed[name], err = change(name, value); err != nil {
				return err
			}
		}
		*set = changed
	}
	return nil
}
