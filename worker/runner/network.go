package runner

import (
	"fmt"
	"strings"

	"example.com/kiln/jobs"
	"example.com/kiln/sandbox/egress"
	"example.com/kiln/sandbox/wire"
)

// connect gives the stage a proxy for network, if there is one, and the variables by which tools find it.
func (s *stage) connect(network *jobs.Network) error {
	if network == nil {
		return nil
	}
	allow, err := egress.ParseAllowlist(network.Allow)
	if err != nil {
		return fmt.Errorf("network.allow: %w", err)
	}
	s.proxy = egress.NewProxy(s.config.Egress, allow)

	direct := strings.Join(allow.NoProxy(), ",")
	const url = "http://" + wire.ProxyAddress
	s.env = environment{
		"HTTP_PROXY": url, "HTTPS_PROXY": url, "NO_PROXY": direct,
		"http_proxy": url, "https_proxy": url, "no_proxy": direct,
		"NODE_USE_ENV_PROXY": "1",
	}.with(s.env)
	return nil
}

// auditEgress records what the proxy has allowed and denied since the last call.
func (s *stage) auditEgress() {
	for _, decision := range s.proxy.Decisions() {
		decision.Destination = s.secrets.maskText(decision.Destination)
		if decision.Denied != "" && s.denial == "" {
			s.denial = "The network denied " + decision.Destination + ": " + decision.Denied + "."
		}
		s.auditConnections(s.purpose, decision)
	}
}
