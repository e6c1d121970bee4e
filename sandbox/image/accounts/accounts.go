// Package accounts gives the text with which an image names the job's user and the sandbox's host.
package accounts

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"example.com/kiln/sandbox/wire"
)

// HostFiles has the text of the files that name the host, by their paths.
var HostFiles = map[string]string{
	"/etc/hosts":       "127.0.0.1\tlocalhost " + wire.Hostname + "\n::1\tlocalhost ip6-localhost ip6-loopback\n",
	"/etc/hostname":    wire.Hostname + "\n",
	"/etc/resolv.conf": "",
}

// Entry adds the job's user to the text of a file, in place of any account with its name.
type Entry struct {
	// First puts it before an account that has the same id, so that the id means the job's user. The other name still works.
	First bool
}

// InPasswd edits /etc/passwd. An empty file also gains root.
func (e Entry) InPasswd(text string) string {
	return e.add(cmp.Or(text, "root:x:0:0:root:/root:/bin/sh"), fmt.Sprintf("%s:x:%d:%d::%s:/bin/sh", wire.JobUser, wire.JobUID, wire.JobGID, wire.HomeDir))
}

// InGroup edits /etc/group. An empty file also gains root.
func (e Entry) InGroup(text string) string {
	return e.add(cmp.Or(text, "root:x:0:"), fmt.Sprintf("%s:x:%d:", wire.JobUser, wire.JobGID))
}

func (e Entry) add(text, entry string) string {
	const nameField, idField = 0, 2
	ours := strings.Split(entry, ":")
	lines := slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool {
		fields := strings.Split(line, ":")
		return len(fields) <= idField || fields[nameField] == ours[nameField]
	})
	place := slices.IndexFunc(lines, func(line string) bool { return strings.Split(line, ":")[idField] == ours[idField] })
	if place < 0 || !e.First {
		place = len(lines)
	}
	return strings.Join(slices.Insert(lines, place, entry), "\n") + "\n"
}

// InShadow edits /etc/shadow. It gives the job's user a locked password, without which su and sudo refuse the account.
func InShadow(text string) string {
	if strings.Contains("\n"+text, "\n"+wire.JobUser+":") {
		return text
	}
	return strings.TrimLeft(strings.TrimRight(text, "\n")+"\n"+wire.JobUser+":!:::::::\n", "\n")
}
