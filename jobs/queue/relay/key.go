package relay

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"math/big"
)

// Key is the secret of one worker's links. The worker makes it, and API nodes read it from Postgres.
type Key []byte

// NewKey returns a random key.
func NewKey() Key {
	key := make(Key, ed25519.SeedSize)
	_, _ = rand.Read(key) // It never fails.
	return key
}

// tlsConfig serves both ends of a link. Each proves to the other that it has the key.
func (k Key) tlsConfig() (*tls.Config, error) {
	if len(k) != ed25519.SeedSize {
		return nil, errors.New("the relay's key has the wrong length")
	}
	private := ed25519.NewKeyFromSeed(k)
	public := private.Public().(ed25519.PublicKey)
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		MinVersion: tls.VersionTLS13, NextProtos: []string{"h2"}, SessionTicketsDisabled: true,
		Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}},
		// VerifyConnection takes the place of checking a chain of certificates.
		InsecureSkipVerify: true, ClientAuth: tls.RequireAnyClientCert,
		VerifyConnection: func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) == 0 || !public.Equal(state.PeerCertificates[0].PublicKey) {
				return errors.New("the other end of the relay has another key")
			}
			return nil
		},
	}, nil
}
