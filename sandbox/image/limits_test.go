package image

import (
	"archive/tar"
	"bytes"
	"fmt"
	"strings"
	"testing"

	"example.com/kiln/internal/costtest"
)

func TestEntriesPastALimitAreRefusedBeforeTheyAreWritten(t *testing.T) {
	deep := strings.Repeat("d/", 200)
	for _, c := range []struct {
		headers []tar.Header
		want    string
	}{
		{[]tar.Header{{Name: "huge", Size: 1 << 50}}, "maximum of 256 GiB"},
		{[]tar.Header{{Name: strings.Repeat("d/", 400_000) + "f"}}, "256 parts"},
		{[]tar.Header{{Name: "a", Typeflag: tar.TypeLink, Linkname: deep + deep + "f"}}, "256 parts"},
		{[]tar.Header{{Name: "a", Typeflag: tar.TypeSymlink, Linkname: deep}, {Name: "a/" + deep + "f"}}, "256 parts"},
	} {
		var data bytes.Buffer
		writer := tar.NewWriter(&data)
		for _, header := range c.headers {
			must(t, writer.WriteHeader(&header))
		}
		err := extract(t.Context(), t.TempDir(), true, walkTar(&data))
		wantError(t, err, c.want)
		if len(fmt.Sprint(err)) > 1000 {
			t.Errorf("the error has %d bytes", len(err.Error()))
		}
	}
}

func TestCostlyRecipesAreRefused(t *testing.T) {
	var files strings.Builder
	for i := range maxRecipeKeys + 1 {
		fmt.Fprintf(&files, "  /%d: x\n", i)
	}
	for recipe, want := range map[string]string{
		"files:\n" + files.String():                    "maximum of 10000 keys",
		"files:\n" + strings.Repeat("  /a: x\n", 9000): `line 3: mapping key "/a" already defined at line 2`,
		strings.Repeat("#", maxRecipeBytes+1):          "maximum of 4 MiB",
	} {
		costtest.Within(t, 32*costtest.MiB, func() {
			_, err := ParseRecipe([]byte(recipe))
			wantError(t, err, want)
		})
	}
}

// FuzzParseRecipe checks that no recipe is read as much more than its text, as aliases could make it.
func FuzzParseRecipe(f *testing.F) {
	f.Add([]byte("from: base\napt: &a [jq]\npip: *a\nfiles:\n  /a: |\n    text\nenv: [A=b]\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		recipe, err := ParseRecipe(data)
		if err != nil {
			return
		}
		if entries := len(recipe.Env) + len(recipe.Apt) + len(recipe.Pip) + len(recipe.Npm) + len(recipe.Run) + len(recipe.Files); entries > 6*len(data) {
			t.Errorf("%d bytes became %d entries", len(data), entries)
		}
	})
}
