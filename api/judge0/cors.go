package judge0

import (
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/rs/cors"
)

const preflightCacheSeconds = 600

// ParseOrigin returns an origin as a browser sends it. "*" stands for all, and a host may start with "*.".
func ParseOrigin(text string) (string, error) {
	if text == "*" {
		return text, nil
	}
	origin := strings.TrimSuffix(strings.ToLower(text), "/")
	parsed, err := url.Parse(origin)
	if err != nil || parsed.Host == "" || origin != parsed.Scheme+"://"+parsed.Host || strings.Contains(strings.TrimPrefix(parsed.Host, "*."), "*") {
		return "", errors.New("must be an origin such as https://ide.example.com, or *")
	}
	// A browser leaves out the scheme's own port.
	return strings.TrimSuffix(origin, map[string]string{"http": ":80", "https": ":443"}[parsed.Scheme]), nil
}

// allowOrigins lets pages of these origins call the routes. A preflight request has no key, and needs none.
func allowOrigins(origins []string, routes http.Handler) http.Handler {
	if len(origins) == 0 {
		return routes // To the library, an empty list means all.
	}
	return cors.New(cors.Options{
		AllowedOrigins: origins,
		AllowedMethods: []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodDelete},
		AllowedHeaders: []string{"*"},
		MaxAge:         preflightCacheSeconds,
	}).Handler(routes)
}
