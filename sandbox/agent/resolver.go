package agent

import (
	"net"
	"net/netip"
	"strings"

	"golang.org/x/net/dns/dnsmessage"
)

// Clients take the "localhost" in NO_PROXY to cover every name beneath it, and so look those up
// themselves. /etc/hosts has no wildcards, so while a command has a proxy the agent answers for them.

// resolverAddress is the name server that programs ask when /etc/resolv.conf names none.
const resolverAddress = "127.0.0.1:53"

// serveNames answers queries until socket is closed.
func serveNames(socket net.PacketConn) {
	query := make([]byte, 512)
	for {
		n, client, err := socket.ReadFrom(query)
		if err != nil {
			return
		}
		if answer, err := answerQuery(query[:n]); err == nil {
			_, _ = socket.WriteTo(answer, client) // The client asks again.
		}
	}
}

// answerQuery gives the loopback address for a name beneath localhost, and refuses any other.
func answerQuery(query []byte) ([]byte, error) {
	var parser dnsmessage.Parser
	header, err := parser.Start(query)
	if err != nil {
		return nil, err
	}
	question, err := parser.Question()
	if err != nil {
		return nil, err
	}
	answer := dnsmessage.Message{
		Header:    dnsmessage.Header{ID: header.ID, Response: true, Authoritative: true, RecursionDesired: header.RecursionDesired},
		Questions: []dnsmessage.Question{question},
	}
	record := dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET}
	switch {
	case !strings.HasSuffix(strings.ToLower(question.Name.String()), ".localhost."):
		answer.RCode = dnsmessage.RCodeRefused
	case question.Type == dnsmessage.TypeA:
		answer.Answers = []dnsmessage.Resource{{Header: record, Body: &dnsmessage.AResource{A: [4]byte{127, 0, 0, 1}}}}
	case question.Type == dnsmessage.TypeAAAA:
		answer.Answers = []dnsmessage.Resource{{Header: record, Body: &dnsmessage.AAAAResource{AAAA: netip.IPv6Loopback().As16()}}}
	}
	return answer.Pack()
}
