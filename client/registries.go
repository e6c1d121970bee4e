package client

import (
	"context"
	"net/http"

	"example.com/kiln/jobs"
)

func registryPath(host string) string { return "/v1/registries/" + segment(host) }

// LogIn stores the tenant's credentials for a registry, in place of any that it had. It does not try them.
func (c *Client) LogIn(ctx context.Context, registry, username, password string) (jobs.RegistryLogin, error) {
	body, err := marshal(jobs.RegistryLogin{Username: username, Password: password})
	if err != nil {
		return jobs.RegistryLogin{}, err
	}
	return call[jobs.RegistryLogin](ctx, c, request{method: http.MethodPut, path: registryPath(registry), body: section(body), contentType: "application/json"})
}

// LogOut deletes the tenant's credentials for a registry.
func (c *Client) LogOut(ctx context.Context, registry string) (jobs.RegistryLogin, error) {
	return call[jobs.RegistryLogin](ctx, c, request{method: http.MethodDelete, path: registryPath(registry)})
}

// Logins returns the tenant's logins, without their passwords.
func (c *Client) Logins(ctx context.Context) ([]jobs.RegistryLogin, error) {
	logins, _, err := pageOf[jobs.RegistryLogin](ctx, c, get("/v1/registries", nil), "logins")
	return logins, err
}
