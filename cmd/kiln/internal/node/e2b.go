package node

import (
	"cmp"
	"errors"
	"net"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/pflag"

	"example.com/kiln/api"
	"example.com/kiln/api/e2b"
)

// e2bFlags set up E2B's protocol.
type e2bFlags struct {
	domain string
	diskMB int64
}

func (f *e2bFlags) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&f.domain, "e2b-domain", "", "the `DOMAIN` whose wildcard leads here, for the hosts of E2B's sandboxes (default localhost, with the API's port)")
	flags.Int64Var(&f.diskMB, "e2b-disk-mb", e2b.DefaultDiskMB, "the disk of each sandbox that E2B's SDKs create")
}

var domainPattern = regexp.MustCompile(`^[a-z0-9-]+(\.[a-z0-9-]+)*(:[0-9]{1,5})?$`)

func (f *e2bFlags) check() error {
	f.domain = strings.ToLower(f.domain)
	if f.domain != "" && !domainPattern.MatchString(f.domain) {
		return errors.New("--e2b-domain takes a name such as sandboxes.example.com, with a port if its URLs need one")
	}
	if f.diskMB < 1 {
		return errors.New("--e2b-disk-mb must be above 0")
	}
	return nil
}

// domainOn returns the domain for a node. Browsers and most resolvers take every name beneath localhost for loopback.
func (f *e2bFlags) domainOn(listener *api.Listener) string {
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	return cmp.Or(f.domain, "localhost:"+port)
}

func e2bEnvFile(dir string) string { return filepath.Join(dir, "e2b.env") }

// writeE2BEnv writes the variables that point E2B's SDKs at the node.
func (n *node) writeE2BEnv(dir, token string) error {
	return writePrivately(e2bEnvFile(dir), strings.Join([]string{
		"E2B_API_URL=" + n.listener.URL(),
		"E2B_SANDBOX_URL=" + n.listener.URL(),
		"E2B_API_KEY=" + token,
		"E2B_DOMAIN=" + n.e2b.domainOn(n.listener),
		// Some releases refuse a key that is not in E2B's form.
		"E2B_VALIDATE_API_KEY=false",
		// Without TLS each stream takes a connection, and Python's SDK would wait at 200.
		"E2B_MAX_CONNECTIONS=2000",
	}, "\n")+"\n")
}
