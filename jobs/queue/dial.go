package queue

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"os"

	"github.com/redis/go-redis/v9"
)

// Dial returns a client for a URL as Open takes it, for a producer to hand to asynq.
func Dial(address string) (*redis.Client, error) {
	dial, err := dialer(address)
	if err != nil {
		return nil, fmt.Errorf("the Redis URL: %w", err)
	}
	return dial(), nil
}

// dialer reads go-redis's URLs, for one server or for Sentinel, with three more parameters for TLS.
func dialer(address string) (func() *redis.Client, error) {
	silenceRedis.Do(func() { redis.SetLogger(redisLog{}) })
	parsed, err := url.Parse(address)
	if err != nil {
		// The error itself quotes the URL, password and all.
		return nil, errors.New("is not a URL; give one such as redis://host:6379")
	}
	query := parsed.Query()
	files := tlsFiles{ca: query.Get("ca_file"), cert: query.Get("cert_file"), key: query.Get("key_file")}
	for _, name := range []string{"ca_file", "cert_file", "key_file"} {
		query.Del(name)
	}
	parsed.RawQuery = query.Encode()

	if query.Has("master_name") {
		options, err := redis.ParseFailoverURL(parsed.String())
		if err != nil {
			return nil, err
		}
		options.ContextTimeoutEnabled, options.DialerRetries = true, 1
		if options.TLSConfig != nil {
			// Each sentinel and each master must answer to its own name.
			options.TLSConfig.ServerName = ""
		}
		return func() *redis.Client { return redis.NewFailoverClient(new(*options)) }, files.load(options.TLSConfig)
	}
	options, err := redis.ParseURL(parsed.String())
	if err != nil {
		return nil, err
	}
	options.ContextTimeoutEnabled, options.DialerRetries = true, 1
	return func() *redis.Client { return redis.NewClient(new(*options)) }, files.load(options.TLSConfig)
}

type tlsFiles struct{ ca, cert, key string }

func (f tlsFiles) load(config *tls.Config) error {
	if config == nil && f != (tlsFiles{}) {
		return errors.New("ca_file, cert_file and key_file need the scheme rediss")
	}
	if f.ca != "" {
		authorities, err := os.ReadFile(f.ca)
		if err != nil {
			return fmt.Errorf("ca_file: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(authorities) {
			return fmt.Errorf("ca_file: %s holds no PEM certificate", f.ca)
		}
	}
	if f.cert != "" || f.key != "" {
		pair, err := tls.LoadX509KeyPair(f.cert, f.key)
		if err != nil {
			return fmt.Errorf("cert_file and key_file: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return nil
}
