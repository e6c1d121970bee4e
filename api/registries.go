package api

import (
	"cmp"
	"context"
	"net/http"

	"example.com/kiln/jobs"
	"example.com/kiln/sandbox/image/registry"
	"example.com/kiln/store"
)

func (s *Server) addRegistryRoutes() {
	handle(s, route{
		id: "put-registry-login", method: http.MethodPut, path: "/v1/registries/{registry}", scope: store.ScopeAdmin,
		summary: "Store the tenant's login for a registry", takes: &media{"application/json", schemaOf[jobs.RegistryLogin]},
		refusals: []int{http.StatusTooManyRequests},
	}, func(ctx context.Context, r *request, in *registryInput) (*answer[jobs.RegistryLogin], error) {
		login, err := readObject[jobs.RegistryLogin](ctx, r)
		if err != nil {
			return nil, err
		}
		login.Registry = in.Registry
		return reply(s.gate.Registries.SetLogin(ctx, r.caller, login))
	})
	handle(s, route{
		id: "list-registry-logins", method: http.MethodGet, path: "/v1/registries", scope: store.ScopeRead, summary: "List the tenant's logins, without their passwords",
	}, func(ctx context.Context, r *request, _ *struct{}) (*answer[loginList], error) {
		logins, err := s.store.RegistryLogins(ctx, r.tenant())
		return reply(loginList{Logins: logins}, err)
	})
	handle(s, route{
		id: "delete-registry-login", method: http.MethodDelete, path: "/v1/registries/{registry}", scope: store.ScopeAdmin, summary: "Delete a login",
	}, func(ctx context.Context, r *request, in *registryInput) (*answer[jobs.RegistryLogin], error) {
		host, _ := registry.ParseRegistry(in.Registry) // What is no host has no login.
		return reply(s.store.DeleteRegistryLogin(ctx, r.caller, cmp.Or(host, in.Registry)))
	})
}

type registryInput struct {
	Registry string `path:"registry" doc:"HOST or HOST:PORT."`
}

type loginList struct {
	Logins []jobs.RegistryLogin `json:"logins"`
}
