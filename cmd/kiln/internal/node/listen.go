package node

import (
	"strings"

	"github.com/spf13/pflag"

	"example.com/kiln/api"
	"example.com/kiln/api/judge0"
	"example.com/kiln/cmd/kiln/internal/exit"
)

// listenFlags say where and how the API is served.
type listenFlags struct {
	address, certFile, keyFile string
	judge0Origins              []string
	e2b                        e2bFlags
}

func (f *listenFlags) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&f.address, "listen", "127.0.0.1:8080", "the API's `ADDRESS`; port 0 takes a free one")
	flags.StringVar(&f.certFile, "tls-cert", "", "serve HTTPS with the certificate chain in this PEM `FILE`")
	flags.StringVar(&f.keyFile, "tls-key", "", "the PEM `FILE` of the certificate's key")
	flags.Var(originsValue{&f.judge0Origins}, "judge0-origin", "let web pages of this origin call the Judge0 routes; repeat it, or use commas")
	f.e2b.addFlags(flags)
}

// listen opens the node's port. The caller must close n.listener.
func (n *node) listen(f *listenFlags) error {
	if err := f.e2b.check(); err != nil {
		return exit.BadInput(err)
	}
	listener, err := api.Listen(f.address, f.certFile, f.keyFile)
	if err != nil {
		return err
	}
	if listener.Exposed() {
		n.log.Warn("keys will cross the network in the clear; use --tls-cert, or a proxy with TLS", "listen", f.address)
	}
	n.listener, n.judge0Origins, n.e2b = listener, f.judge0Origins, f.e2b
	return nil
}

// originsValue is a flag that takes the origins of web pages, separated by commas or repeated.
type originsValue struct{ origins *[]string }

func (v originsValue) Type() string { return "ORIGIN" }

func (v originsValue) String() string { return strings.Join(*v.origins, ",") }

func (v originsValue) Set(text string) error {
	for part := range strings.SplitSeq(text, ",") {
		origin, err := judge0.ParseOrigin(strings.TrimSpace(part))
		if err != nil {
			return err
		}
		*v.origins = append(*v.origins, origin)
	}
	return nil
}
