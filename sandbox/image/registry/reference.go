// Package registry reads images from OCI registries, on behalf of tenants who are not trusted.
//
// It speaks the pull side of the distribution spec itself. go-containerregistry refuses token servers and redirects on
// private addresses even where the operator allows them, and neither heeds Retry-After nor resumes a download.
package registry

import (
	_ "crypto/sha256" // Package reference needs it for digests.
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/distribution/reference"
	"github.com/google/go-containerregistry/pkg/name"
)

// Reference names an image. It has a tag, a digest or both.
type Reference struct {
	// Registry is a host, perhaps with a port.
	Registry, Path string
	Tag, Digest    string
}

// ParseReference reads a reference as Docker does: one with no registry is Docker Hub's, and the default tag is latest.
func ParseReference(text string) (Reference, error) {
	named, err := reference.ParseNormalizedNamed(text)
	if err != nil {
		return Reference{}, fmt.Errorf("it is not an OCI reference: %w", err)
	}
	named = reference.TagNameOnly(named)
	ref := Reference{Registry: strings.ToLower(reference.Domain(named)), Path: reference.Path(named)}
	if tagged, ok := named.(reference.Tagged); ok {
		ref.Tag = tagged.Tag()
	}
	if digested, ok := named.(reference.Digested); ok {
		ref.Digest = digested.Digest().String()
	}
	if ref.Digest != "" && !isDigest(ref.Digest) {
		return Reference{}, errors.New("its digest is not SHA-256")
	}
	return ref, nil
}

// Repository returns the reference without its tag and digest.
func (r Reference) Repository() string { return r.Registry + "/" + r.Path }

// Allowlist has the registries, or the parts of them, that images may come from.
type Allowlist []Reference

// ParseAllowlist reads rules of the form HOST[:PORT][/PREFIX].
func ParseAllowlist(rules []string) (Allowlist, error) {
	var list Allowlist
	for _, rule := range rules {
		host, prefix, _ := strings.Cut(strings.TrimSuffix(rule, "/"), "/")
		registry, err := ParseRegistry(host)
		if err == nil && prefix != "" {
			_, err = reference.WithName("localhost/" + prefix)
		}
		if err != nil {
			return nil, fmt.Errorf("%.200q is not HOST[:PORT][/PREFIX], such as registry.example.com/team", rule)
		}
		list = append(list, Reference{Registry: registry, Path: prefix})
	}
	return list, nil
}

// ParseRegistry returns HOST[:PORT] as a Reference has it.
func ParseRegistry(host string) (string, error) {
	ref, err := ParseReference(host + "/any/image")
	if err != nil || ref.Path != "any/image" {
		return "", fmt.Errorf("%.200q is not the host of a registry, such as registry.example.com or localhost:5000", host)
	}
	return ref.Registry, nil
}

// Allows says whether a rule covers the reference. A prefix matches whole parts of a path.
func (l Allowlist) Allows(ref Reference) bool {
	return slices.ContainsFunc(l, func(rule Reference) bool {
		return rule.Registry == ref.Registry && (rule.Path == "" || strings.HasPrefix(ref.Path+"/", rule.Path+"/"))
	})
}

// Names says whether a rule is for that registry.
func (l Allowlist) Names(registry string) bool {
	return slices.ContainsFunc(l, func(rule Reference) bool { return rule.Registry == registry })
}

// dockerHub is a reference with no host. Its registry's API is on another host than its name.
var dockerHub, _ = ParseReference("any")

// endpoint returns the host that serves a registry's API.
func endpoint(registry string) string {
	if registry == dockerHub.Registry {
		return name.DefaultRegistry
	}
	return registry
}

// isLoopback says whether a HOST[:PORT] is this machine by its form alone.
func isLoopback(host string) bool {
	if bare, _, err := net.SplitHostPort(host); err == nil {
		host = bare
	}
	address, err := netip.ParseAddr(strings.Trim(host, "[]"))
	return host == "localhost" || err == nil && address.IsLoopback()
}
