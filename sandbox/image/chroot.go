package image

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"slices"
)

// unshared is a command whose mounts and processes cannot outlive it.
func unshared(ctx context.Context, argv ...string) *exec.Cmd {
	flags := []string{"--mount", "--ipc", "--uts", "--pid", "--fork", "--kill-child", "--mount-proc", "--"}
	command := exec.CommandContext(ctx, "unshare", append(flags, argv...)...)
	// Left to unshare, a missing program would be just another exit code.
	if command.Err == nil {
		command.Err = exec.Command(argv[0]).Err
	}
	return command
}

// enterScript runs on the host, with a tree, the host's certificates and a command as arguments.
// The command keeps the capabilities that installing packages needs.
const enterScript = `
tree=$1 certificates=$2
shift 2
umask 022
mount -t proc -o ro proc "$tree/proc"
mount -t tmpfs -o mode=755 dev "$tree/dev"
for node in null zero full random urandom; do
	touch "$tree/dev/$node"
	mount --bind "/dev/$node" "$tree/dev/$node"
done
mkdir -m 1777 "$tree/dev/shm"
ln -s /proc/self/fd "$tree/dev/fd"
ln -s fd/0 "$tree/dev/stdin"
ln -s fd/1 "$tree/dev/stdout"
ln -s fd/2 "$tree/dev/stderr"
[ ! -r "$certificates" ] || cat "$certificates" >"$tree` + lentCertificates + `"
exec setpriv --no-new-privs --bounding-set=-all,+chown,+dac_override,+fowner,+fsetid,+kill,+setgid,+setuid,+sys_chroot \
	chroot "$tree" "$@"`

// lentCertificates is where a build finds the authorities that the host trusts, such as a company proxy's.
const lentCertificates = "/dev/host-certificates.pem"

// recipeEnv holds the settings of a recipe's scripts that the image's own may replace.
var recipeEnv = []string{"HOME=/tmp", "DEBIAN_FRONTEND=noninteractive", "PIP_BREAK_SYSTEM_PACKAGES=1", "PIP_ROOT_USER_ACTION=ignore"}

// buildEnv is recipeEnv for a build on the host.
var buildEnv = append([]string{
	"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
	"SSL_CERT_FILE=" + lentCertificates,
	"PIP_CERT=" + lentCertificates,
	"NODE_EXTRA_CA_CERTS=" + lentCertificates,
}, recipeEnv...)

// lentVariables tell a build how this host reaches its packages. None is kept in the image.
var lentVariables = []string{
	"http_proxy", "https_proxy", "no_proxy", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY",
	"PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "NPM_CONFIG_REGISTRY", "GOPROXY",
}

// runInTree runs a shell script as root, with tree as its root directory and
// the host's network. This guards the host against mistakes, not against malice.
func runInTree(ctx context.Context, tree string, env []string, script string, args ...string) error {
	certificates := cmp.Or(os.Getenv("SSL_CERT_FILE"), "/etc/ssl/certs/ca-certificates.crt")
	// The image's settings, such as LD_PRELOAD, must not reach the host's programs on the way in.
	command := unshared(ctx, slices.Concat(
		[]string{"sh", "-ec", enterScript, "enter", tree, certificates, "/usr/bin/env", "--"},
		mergeEnv(buildEnv, env),
		[]string{"/bin/sh", "-ec", script, "build"},
		args,
	)...)
	command.Env = []string{"PATH=" + os.Getenv("PATH") + ":/usr/sbin:/sbin"}
	for _, name := range lentVariables {
		if value, ok := os.LookupEnv(name); ok {
			command.Env = append(command.Env, name+"="+value)
		}
	}
	return runTool(ctx, command)
}

// lendNameService lets a build resolve names as the host does. Conversion takes that back.
func lendNameService(root *os.Root) error {
	for _, name := range []string{"/etc/resolv.conf", "/etc/hosts"} {
		data, err := os.ReadFile(name)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if err := replaceFile(root, name, string(data)); err != nil {
			return err
		}
	}
	return nil
}
