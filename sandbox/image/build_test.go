package image

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sync/errgroup"
)

// treeWithShell returns a root directory with the host's sh and env, and nothing else.
func treeWithShell(t *testing.T) string {
	t.Helper()
	if os.Geteuid() != 0 {
		missing(t, "building an image needs root")
	}
	programs, dir := []string{"/bin/sh", "/usr/bin/env"}, t.TempDir()
	libraries, err := exec.Command("ldd", programs...).Output()
	must(t, err)
	for _, name := range append(programs, regexp.MustCompile(`/\S*\.so\S*`).FindAllString(string(libraries), -1)...) {
		data, err := os.ReadFile(name)
		must(t, err)
		must(t, os.MkdirAll(filepath.Join(dir, filepath.Dir(name)), 0o755))
		must(t, os.WriteFile(filepath.Join(dir, name), data, 0o755))
	}
	return dir
}

// storeWithShell has that as the image "app".
func storeWithShell(t *testing.T) *Store {
	t.Helper()
	store := openStore(t, t.TempDir())
	add(t, store, Source{Ref: treeWithShell(t), Env: []string{"A=base", "B=base"}})
	return store
}

func TestBuildOnAnImage(t *testing.T) {
	store := storeWithShell(t)
	t.Setenv("HOST_SECRET", "secret")
	_, err := store.Build(t.Context(), "app", Recipe{
		From:  "app",
		Env:   []string{"B=new"},
		Files: map[string]string{"/opt/tool.sh": `echo "$A $B $HOST_SECRET" >/opt/out`},
		Run:   []string{". /opt/tool.sh; echo junk >/tmp/junk", "[ ! -e " + store.Dir() + " ]"},
	})
	must(t, err)
	image, err := store.Get(t.Context(), "app")
	must(t, err)
	files := filesOf(t, image)
	if files["opt/out"].text != "base new \n" || files["tmp/junk"].Header != nil || files["etc/resolv.conf"].text != "" {
		t.Errorf("the build left %q, %v and %q", files["opt/out"].text, files["tmp/junk"].Header, files["etc/resolv.conf"].text)
	}
	if diff := cmp.Diff([]string{"A=base", "B=new"}, image.Env); diff != "" {
		t.Error(diff)
	}
	mounts, err := os.ReadFile("/proc/self/mountinfo")
	must(t, err)
	if strings.Contains(string(mounts), store.Dir()) {
		t.Error("the build left a mount")
	}
}

func TestAFailedBuildSaysWhyAndChangesNothing(t *testing.T) {
	store := storeWithShell(t)
	for words, recipe := range map[string]Recipe{
		"run script 2: exit status 3:\nbroken": {From: "app", Run: []string{"true", "echo broken; exit 3"}},
		"no apt-get, to install python3-pip":   {From: "app", Pip: []string{"six"}},
		"no such image: absent":                {From: "absent"},
		"either an image or a Debian release":  {},
		`"--force" is not the name`:            {From: "app", Apt: []string{"--force"}},
		"not the absolute path":                {From: "app", Files: map[string]string{"a": ""}},
	} {
		_, err := store.Build(t.Context(), "new", recipe)
		wantError(t, err, words)
	}
	if store.Has("new") || len(store.entries(stageDir)) > 0 {
		t.Error("a failed build left something")
	}
	_, err := ParseRecipe([]byte("form: base"))
	wantError(t, err, "field form not found")
}

func TestAMissingToolIsNamed(t *testing.T) {
	store, only := storeWithShell(t), t.TempDir()
	unshare, err := exec.LookPath("unshare")
	must(t, err)
	must(t, os.Symlink(unshare, filepath.Join(only, "unshare")))
	t.Setenv("PATH", only)
	_, err = store.Build(t.Context(), "new", Recipe{Debian: "trixie"})
	wantError(t, err, "mmdebstrap is not installed")
	_, err = store.Build(t.Context(), "new", Recipe{From: "app"})
	wantError(t, err, "mkfs.erofs is not installed")
}

func TestBuiltInImagesAreBuiltOncePerRecipe(t *testing.T) {
	store, recipes := storeWithShell(t), builtIns()
	// No two builds of this are alike.
	recipes["parent"] = Recipe{From: "app", Run: []string{"read -r id </proc/sys/kernel/random/uuid || true; echo $id >/id"}}
	recipes["child"] = Recipe{From: "parent", Run: []string{"read -r id </proc/sys/kernel/random/uuid || true; echo $id >/own"}}
	defer delete(recipes, "parent")
	defer delete(recipes, "child")

	var digests [3]string
	var workers errgroup.Group
	for i := range digests {
		worker := openStore(t, store.Dir())
		workers.Go(func() error {
			image, err := worker.Get(t.Context(), "child")
			digests[i] = image.Digest
			return err
		})
	}
	must(t, workers.Wait())
	if digests[0] != digests[1] || digests[0] != digests[2] {
		t.Errorf("it was built more than once: %q", digests)
	}

	recipes["parent"] = Recipe{From: "app", Files: map[string]string{"/id": "changed"}}
	image, err := store.Get(t.Context(), "child")
	must(t, err)
	if got := filesOf(t, image)["id"].text; got != "changed" {
		t.Errorf("after its parent's recipe changed, the image has %q", got)
	}
}

func TestBuiltInRecipesAreSound(t *testing.T) {
	for name, recipe := range builtIns() {
		must(t, checkName(name))
		must(t, recipe.check())
		if recipe.From == name || recipe.From != "" && !IsBuiltIn(recipe.From) {
			t.Errorf("%s builds on %q", name, recipe.From)
		}
	}
}
