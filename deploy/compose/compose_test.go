package compose

import (
	"bytes"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/compose-spec/compose-go/v2/dotenv"
	"github.com/compose-spec/compose-go/v2/loader"
	"github.com/compose-spec/compose-go/v2/types"

	"example.com/kiln/cmd/kiln/kilntest"
	"example.com/kiln/store/secrets"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newEnv(t *testing.T) (file string, env map[string]string) {
	t.Helper()
	file = filepath.Join(t.TempDir(), "env")
	if output, err := exec.Command("./new-env", file).CombinedOutput(); err != nil {
		t.Fatalf("new-env: %v\n%s", err, output)
	}
	return file, must(dotenv.Read(file))
}

func load(t *testing.T, env map[string]string) (*types.Project, error) {
	return loader.LoadWithContext(t.Context(), types.ConfigDetails{
		WorkingDir:  t.TempDir(), // A kiln.env in this checkout is not the file's fault.
		ConfigFiles: types.ToConfigFiles([]string{"../../docker-compose.yml"}),
		Environment: maps.Clone(env),
	}, loader.WithProfiles([]string{"*"}))
}

func TestNoPasswordHasADefault(t *testing.T) {
	file, env := newEnv(t)
	_, other := newEnv(t)
	for name, value := range env {
		without := maps.Clone(env)
		delete(without, name)
		if _, err := load(t, without); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("without %s: %v", name, err)
		}
		if len(value) < 32 || value == other[name] {
			t.Errorf("%s can be guessed", name)
		}
	}
	if _, err := secrets.ParseKeyring(env["KILN_SECRET_KEYS"]); err != nil {
		t.Error(err)
	}
	if mode := must(os.Stat(file)).Mode().Perm(); mode != 0o600 {
		t.Errorf("the passwords have mode %o", mode)
	}
	if exec.Command("./new-env", file).Run() == nil || !maps.Equal(env, must(dotenv.Read(file))) {
		t.Error("new-env replaced the passwords")
	}
}

func TestServicesGetNoMoreThanTheyNeed(t *testing.T) {
	_, env := newEnv(t)
	for name, service := range must(load(t, env)).Services {
		isWorker := service.Command[0] == "worker"
		if service.Privileged != isWorker || isWorker && (service.Init == nil || !*service.Init || service.ContainerName != "") {
			t.Errorf("%s: workers alone are privileged, and they need an init and no fixed name", name)
		}
		for _, port := range service.Ports {
			if name != "api" || port.HostIP != "127.0.0.1" {
				t.Errorf("%s publishes %+v", name, port)
			}
		}
		if service.HealthCheck == nil && name != "migrate" {
			t.Errorf("%s has no health check", name)
		}
		for variable, value := range service.Environment {
			if strings.Contains(*value, env["POSTGRES_OWNER_PASSWORD"]) && name != "postgres" && name != "migrate" {
				t.Errorf("%s has the owner's password, in %s", name, variable)
			}
		}
	}
}

// kiln ignores a variable that it does not know, so a renamed flag would pass unseen.
func TestServicesUseWhatKilnAndTheDockerfileHave(t *testing.T) {
	_, env := newEnv(t)
	dockerfile := must(os.ReadFile("Dockerfile"))
	for name, service := range must(load(t, env)).Services {
		if service.Build == nil {
			continue
		}
		if !bytes.Contains(dockerfile, []byte(" AS "+service.Build.Target+"\n")) {
			t.Errorf("%s: the Dockerfile has no target %q", name, service.Build.Target)
		}
		help := kilntest.Command{Args: append(slices.Clone(service.Command), "--help")}.Run(t)
		if help.Code != 0 {
			t.Errorf("%s: kiln refuses %s: %s", name, service.Command, help.Stderr)
		}
		for variable := range service.Environment {
			flag := "--" + strings.ReplaceAll(strings.ToLower(strings.TrimPrefix(variable, "KILN_")), "_", "-")
			if !strings.Contains(help.Stdout, flag+" ") {
				t.Errorf("%s: kiln %s does not read %s", name, service.Command[0], variable)
			}
		}
	}
	for _, line := range regexp.MustCompile(`(?m)^COPY ([^-].*) \S+$`).FindAllSubmatch(dockerfile, -1) {
		for source := range strings.FieldsSeq(string(line[1])) {
			if _, err := os.Stat(filepath.Join("../..", source)); err != nil {
				t.Errorf("the Dockerfile copies what is not there: %v", err)
			}
		}
	}
}

// .dockerignore names each directory that a build may see.
func TestABuildSeesAllOfKilnsSource(t *testing.T) {
	lines := strings.Split(string(must(os.ReadFile("../../.dockerignore"))), "\n")
	packages := must(exec.Command("go", "list", "-deps", "../../cmd/kiln", "../../cmd/kiln-agent").Output())
	for _, match := range regexp.MustCompile(`(?m)^example\.com/kiln/([^/\n]+)`).FindAllSubmatch(packages, -1) {
		if dir := string(match[1]); !slices.Contains(lines, "!"+dir) {
			t.Fatalf(".dockerignore hides %s", dir)
		}
	}
}
