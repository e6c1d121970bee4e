package admin

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"example.com/kiln/sandbox/image"
)

func TestFlagsAddToARecipe(t *testing.T) {
	file := filepath.Join(t.TempDir(), "recipe.yaml")
	if err := os.WriteFile(file, []byte("pip: [sympy]"), 0o644); err != nil {
		t.Fatal(err)
	}
	got, err := ReadRecipe(file, image.Recipe{Pip: []string{"six>=1,<2"}})
	if diff := cmp.Diff(image.Recipe{From: "base", Pip: []string{"sympy", "six>=1,<2"}}, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
}
