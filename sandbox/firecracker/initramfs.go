package firecracker

import (
	"bytes"
	"debug/elf"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"example.com/kiln/sandbox/wire"
)

// writeInitramfs packs the agent as a guest's first file system, so that
// neither images nor the kernel need hold anything of ours.
func writeInitramfs(path, agentPath string) error {
	agent, err := os.ReadFile(agentPath)
	if err != nil {
		return err
	}
	program, err := elf.NewFile(bytes.NewReader(agent))
	if err != nil {
		return fmt.Errorf("%s is not a Linux program: %w", agentPath, err)
	}
	if slices.ContainsFunc(program.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		return fmt.Errorf("%s is linked dynamically: build it with CGO_ENABLED=0", agentPath)
	}

	var archive cpio
	archive.add("/dev", unix.S_IFDIR|0o755, 0, nil)
	// Without a console init has no standard streams, and Go's runtime wants this in their place.
	archive.add("/dev/null", unix.S_IFCHR|0o666, unix.Mkdev(1, 3), nil)
	archive.add(wire.AgentDir, unix.S_IFDIR|0o755, 0, nil)
	archive.add(wire.AgentPath, unix.S_IFREG|0o555, 0, agent)
	archive.add("TRAILER!!!", 0, 0, nil)
	if err := os.WriteFile(path, archive.Bytes(), sharedMode); err != nil {
		return err
	}
	return os.Chmod(path, sharedMode) // Whatever the umask.
}

// cpio is an archive in the "newc" format, with every entry owned by root.
type cpio struct{ bytes.Buffer }

func (c *cpio) add(path string, mode uint32, device uint64, data []byte) {
	name := strings.TrimPrefix(path, "/") + "\x00"
	const inode, owner, links, modified, checksum = 0, 0, 1, 0, 0
	c.WriteString("070701")
	for _, field := range []any{
		inode, mode, owner, owner, links, modified, len(data),
		0, 0, unix.Major(device), unix.Minor(device), len(name), checksum,
	} {
		fmt.Fprintf(c, "%08x", field)
	}
	for _, part := range [][]byte{[]byte(name), data} {
		c.Write(part)
		c.Write(make([]byte, -c.Len()&3))
	}
}
