package build

import (
	"bytes"
	"errors"
	"strconv"

	"github.com/moby/sys/user"

	"example.com/kiln/sandbox/image/layer"
	"example.com/kiln/sandbox/wire"
)

// findUser looks up USER[:GROUP] in an image's files, as Docker does for a RUN. An empty name is root.
func findUser(root *layer.File, name string) (ids wire.IDs, home string, err error) {
	passwd, passwdErr := root.ReadFile("/etc/passwd")
	group, groupErr := root.ReadFile("/etc/group")
	if err := errors.Join(passwdErr, groupErr); err != nil {
		return ids, "", err
	}
	found, err := user.GetExecUser(name, &user.ExecUser{Home: "/"}, bytes.NewReader(passwd), bytes.NewReader(group))
	if err != nil {
		return ids, "", failed("the image has no user or group %.100q", name)
	}
	// The primary group is a supplementary one too, so that a set-group-id program does not lose it.
	ids = wire.IDs{UID: uint32(found.Uid), GID: uint32(found.Gid), Groups: []uint32{uint32(found.Gid)}}
	for _, gid := range found.Sgids {
		if gid != found.Gid {
			ids.Groups = append(ids.Groups, uint32(gid))
		}
	}
	return ids, found.Home, nil
}

// findOwner is findUser for --chown. A number with no group stands for both ids there.
func findOwner(root *layer.File, name string) (*wire.IDs, error) {
	if _, err := strconv.Atoi(name); err == nil {
		name += ":" + name
	}
	ids, _, err := findUser(root, name)
	return &ids, err
}
