package agent

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"example.com/kiln/sandbox/wire"
)

// user is an account that commands run as, and that files are read and written as.
type user struct {
	// name is empty for a user who was given by ids alone.
	name, home string
	uid, gid   uint32
	groups     []uint32
}

var jobUser = user{name: wire.JobUser, home: wire.HomeDir, uid: wire.JobUID, gid: wire.JobGID}

func (a *agent) setUser(frame wire.Frame) error {
	var request wire.SetUser
	if err := frame.Decode(&request); err != nil {
		return err
	}
	if ids := request.IDs; ids != nil && a.root {
		a.user = user{uid: ids.UID, gid: ids.GID, groups: ids.Groups}
		return nil
	}
	found, err := a.findUser(request.User)
	if err != nil {
		return err
	}
	a.user = found
	if request.WorkDirMode == 0 {
		return nil
	}
	return errors.Join(os.Chown(wire.WorkDir, int(found.uid), int(found.gid)), os.Chmod(wire.WorkDir, request.WorkDirMode))
}

// findUser looks a name or a uid up in the sandbox's files as they are now, so it knows a user that a step has added.
// A uid needs no entry, as under Docker.
func (a *agent) findUser(name string) (user, error) {
	if name == "" {
		return jobUser, nil
	}
	if !a.root {
		return user{}, fmt.Errorf("this sandbox has no root, so nothing can run as %s", name)
	}
	const nameField, uidField, gidField, homeField = 0, 2, 3, 5
	for _, fields := range readAccounts("/etc/passwd", homeField) {
		if fields[nameField] != name && fields[uidField] != name {
			continue
		}
		uid, uidErr := parseID(fields[uidField])
		gid, gidErr := parseID(fields[gidField])
		if uidErr == nil && gidErr == nil {
			return user{name: fields[nameField], home: fields[homeField], uid: uid, gid: gid, groups: groupsOf(fields[nameField])}, nil
		}
	}
	uid, err := parseID(name)
	if err != nil {
		return user{}, fmt.Errorf("the sandbox has no user %s%.0w", name, wire.ErrnoNoUser)
	}
	return user{name: name, home: wire.TempDir, uid: uid, gid: uid}, nil
}

func groupsOf(name string) (groups []uint32) {
	const gidField, membersField = 2, 3
	for _, fields := range readAccounts("/etc/group", membersField) {
		gid, err := parseID(fields[gidField])
		if err == nil && slices.Contains(strings.Split(fields[membersField], ","), name) {
			groups = append(groups, gid)
		}
	}
	return groups
}

// accountNames maps the ids in /etc/passwd or /etc/group to their names.
func accountNames(file string) map[uint32]string {
	const nameField, idField = 0, 2
	names := map[uint32]string{}
	for _, fields := range slices.Backward(readAccounts(file, idField)) {
		if id, err := parseID(fields[idField]); err == nil {
			names[id] = fields[nameField]
		}
	}
	return names
}

// readAccounts returns the lines of a passwd or group file that reach to lastField. A missing file has none.
func readAccounts(file string, lastField int) (accounts [][]string) {
	text, _ := os.ReadFile(file)
	for line := range strings.Lines(string(text)) {
		if fields := strings.Split(strings.TrimSpace(line), ":"); len(fields) > lastField {
			accounts = append(accounts, fields)
		}
	}
	return accounts
}

func parseID(text string) (uint32, error) {
	id, err := strconv.ParseUint(text, 10, 31)
	return uint32(id), err
}

func (u user) credential() *syscall.Credential {
	return &syscall.Credential{Uid: u.uid, Gid: u.gid, Groups: u.groups}
}

// environment returns env with the variables that name the user. The host sets them for the
// default user, so they are replaced only where they still have that user's values.
func (u user) environment(env []string) []string {
	if u.name == jobUser.name || u.name == "" {
		return env
	}
	env = slices.Clone(env)
	for _, setting := range []struct{ name, usual, value string }{
		{"HOME=", jobUser.home, u.writableHome()},
		{"USER=", jobUser.name, u.name},
		{"LOGNAME=", jobUser.name, u.name},
	} {
		i := slices.IndexFunc(env, func(entry string) bool { return strings.HasPrefix(entry, setting.name) })
		switch {
		case i < 0:
			env = append(env, setting.name+setting.value)
		case env[i] == setting.name+setting.usual:
			env[i] = setting.name + setting.value
		}
	}
	return env
}

// writableHome is the user's home, or a scratch directory if the home is missing or read-only.
func (u user) writableHome() string {
	switch {
	case unix.Access(u.home, unix.W_OK) == nil:
		return u.home
	case u.uid == 0:
		return wire.HomeDir
	default:
		return wire.TempDir
	}
}

// do runs work with the user's rights over files, so that a link that the job
// planted leads nowhere that the job could not go itself.
func (u user) do(work func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if len(u.groups) > 0 {
		setThreadGroups(u.groups)
		defer setThreadGroups(nil)
	}
	defer setThreadUser(0, 0)
	setThreadUser(uintptr(u.uid), uintptr(u.gid))
	return work()
}

// setThreadUser changes only the effective ids, so the job still cannot signal or trace the thread.
func setThreadUser(uid, gid uintptr) {
	const unchanged = ^uintptr(0)
	_, _, groupErr := unix.RawSyscall(unix.SYS_SETRESGID, unchanged, gid, unchanged)
	_, _, userErr := unix.RawSyscall(unix.SYS_SETRESUID, unchanged, uid, unchanged)
	if groupErr != 0 || userErr != 0 {
		panic("cannot change user") // Going on as the wrong user would be worse.
	}
}

func setThreadGroups(groups []uint32) {
	if _, _, errno := unix.RawSyscall(unix.SYS_SETGROUPS, uintptr(len(groups)), uintptr(unsafe.Pointer(unsafe.SliceData(groups))), 0); errno != 0 {
		panic("cannot change groups")
	}
}
