package main

import (
	"strings"
	"testing"

	"example.com/kiln/cmd/kiln/internal/exit"
	"example.com/kiln/cmd/kiln/kilntest"
)

func TestTestWorksOnRealRepositories(t *testing.T) {
	stack, cache := kilntest.Up(t, "--setup-cache-dir", t.TempDir()), t.TempDir()
	run := func(t *testing.T, patch string, args ...string) kilntest.Output {
		command := stack.Command(append([]string{"test", "--patch", "-"}, args...)...).WithStdin(patch)
		command.Env = append(command.Env, "XDG_CACHE_HOME="+cache)
		return command.Run(t)
	}

	t.Run("an image's own files", func(t *testing.T) {
		const create = "--- /dev/null\n+++ b/new\n@@ -0,0 +1 @@\n+one\n"
		const change = "--- a/new\n+++ b/new\n@@ -1 +1 @@\n-one\n+two\n"
		inTestbed := func(patch string, more ...string) kilntest.Output {
			return run(t, patch, append([]string{"--workdir", testbed, "--writable", testbed}, more...)...)
		}
		if output := expect(t, inTestbed(create+change, "--", "sh", "-c", "cat new; ls -A"), 0); !strings.HasPrefix(output.Stdout, "two\n__init__.py\n") {
			t.Errorf("the tests saw %q", output.Stdout)
		}
		const withoutGit = "mkdir ~/bin; for name in sh rm cat patch; do ln -s /bin/$name ~/bin; done"
		output := inTestbed(create+change, "--setup", withoutGit, "--setup-env", "", "-e", "PATH=/home/sandbox/bin", "--", "cat", "new")
		if expect(t, output, 0).Stdout != "two\n" {
			t.Errorf("without git, the tests saw %q", output.Stdout)
		}
		expect(t, inTestbed(change, "--json", "--", "true"), exit.CodeBadInput, "new: No such file", "the patch does not apply")
		expect(t, inTestbed("", "--git", "--", "true"), exit.CodeBadInput, "--git sends")
		expect(t, run(t, "", "--", "true"), exit.CodeBadInput, "give a directory")
	})

	t.Run("reports outside the working directory", func(t *testing.T) {
		const write = `for name in a b; do echo "<testsuite><testcase name='$name'/></testsuite>" >/tmp/$name.xml; done`
		expect(t, run(t, "", "--workdir", "/work", "--junit", "/tmp/a.xml", "--junit", "/tmp/b.xml", "--", "sh", "-c", write), 0, "2 passed")
		expect(t, run(t, "", "--workdir", "/work", "--junit", "/tmp/a.xml", "--junit", "b.xml", "--", "true"), exit.CodeBadInput, "several --junit")
	})

	t.Run("an editable install", func(t *testing.T) {
		dir := writeRepository(t, map[string]string{
			"pyproject.toml": "[build-system]\nrequires = ['setuptools']\nbuild-backend = 'setuptools.build_meta'\n" +
				"[project]\nname = 'shop'\nversion = '1'\nscripts.price = 'shop.prices:main'\n",
		})
		inShell(t, dir, `mkdir -p src/shop; touch src/shop/__init__.py; echo 'def main(): print(1)' >src/shop/prices.py
			git init -q; git add -A; git -c user.name=A -c user.email=a@example.com commit -qm one; git tag v1`, "")
		const raise = "--- a/src/shop/prices.py\n+++ b/src/shop/prices.py\n@@ -1 +1 @@\n-def main(): print(1)\n+def main(): print(2)\n"
		attempt := func(patch, variable string) (stamp, rest string) {
			// The image's own wheel of setuptools stands in for an index.
			output := run(t, patch, dir, "--git", "-e", variable, "--setup-env", "PIP_NO_INDEX=1",
				"--setup", "pip install --user --find-links /usr/share/python-wheels -e . && date +%N >~/stamp",
				"--setup-input", "pyproject.toml", "--setup-input", "**/__init__.py",
				"--", "sh", "-c", "cat ~/stamp; price; git describe --tags --dirty; echo $A")
			stamp, rest, _ = strings.Cut(expect(t, output, 0).Stdout, "\n")
			return stamp, rest
		}
		first, before := attempt("", "A=a")
		second, after := attempt(raise, "A=b")
		if before != "1\nv1\na\n" || after != "2\nv1-dirty\nb\n" || first != second {
			t.Errorf("the install of %s gave %q, and that of %s gave %q", first, before, second, after)
		}
	})
}
