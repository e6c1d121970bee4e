package mask_test

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"example.com/kiln/internal/costtest"
	"example.com/kiln/internal/mask"
)

func TestApply(t *testing.T) {
	for _, c := range []struct {
		secrets, text string
		cut           bool
		want          string
	}{
		{strings.Repeat("* ", 17), "a*b", false, "a***b"},
		{"* ** x", "x", false, "***"},
		{"key", "keykey key", false, "****** ***"},
		{"abc abcdef", "abcde abcdef", false, "***de ***"},
		{"abcd cdef", "-abcdef-", false, "-***-"},
		{"b d abcde", "abcdx abcde", false, "a***c***x ***"},
		{"aa", "aaaaa", false, "***"},
		{"secret", "a sec", false, "a sec"},
		{"secret", "a sec", true, "a ***"},
	} {
		got, truncated := mask.NewSet(strings.Fields(c.secrets)).Apply([]byte(c.text), c.cut, 100)
		if string(got) != c.want || truncated {
			t.Errorf("%q in %q: %q, %v; want %q", c.secrets, c.text, got, truncated, c.want)
		}
	}
	if got, truncated := mask.NewSet([]string{"a"}).Apply([]byte("a-a"), false, 5); string(got) != "***-*" || !truncated {
		t.Errorf("with a limit: %q, %v", got, truncated)
	}
}

func TestApplyToJSON(t *testing.T) {
	set := mask.NewSet([]string{"key", "pé\"\n", "1234", `["a","b"]`, "*", "lock"})
	for value, want := range map[string]string{
		`{"a": [1, "b\n"]}`:             `{"a": [1, "b\n"]}`,
		`{"key": ["a key", 1e400]}`:     `{"***": ["a ***", 1e400]}`,
		`["p\u00e9\"\n", "*"]`:          `["***", "***"]`,
		`[12345]`:                       ``,
		`["a","b"]`:                     ``,
		`{"key":1,"lock":2}`:            ``,
		`"***************************"`: ``,
	} {
		if got := set.ApplyToJSON([]byte(value), 40); string(got) != want {
			t.Errorf("%s: %s; want %s", value, got, want)
		}
	}
}

// maskNaively masks by the definition: each run of occurrences that overlap becomes one mask.
func maskNaively(secrets []string, text string, cut bool) string {
	var masked strings.Builder
	hidden := 0
	for i := range len(text) {
		end := 0
		for _, secret := range secrets {
			if strings.HasPrefix(text[i:], secret) || cut && strings.HasPrefix(secret, text[i:]) {
				end = max(end, min(i+len(secret), len(text)))
			}
		}
		switch {
		case i < hidden:
		case end > 0:
			masked.WriteString(mask.Mask)
		default:
			masked.WriteByte(text[i])
		}
		hidden = max(hidden, end)
	}
	return masked.String()
}

func FuzzStream(f *testing.F) {
	f.Add("ab bab abba *", "abbabab*ab", uint8(0), true)
	f.Add("b d abcde aa", "abcdxabcdeaaaa", uint8(2), false)
	f.Fuzz(func(t *testing.T, words, text string, size uint8, cut bool) {
		secrets := strings.Fields(words)
		set, want := mask.NewSet(secrets), maskNaively(secrets, text, cut)
		if whole, _ := set.Apply([]byte(text), cut, math.MaxInt); string(whole) != want {
			t.Errorf("at once: %q; want %q", whole, want)
		}
		var got []byte
		stream := set.Stream(func(part []byte) { got = append(got, part...) })
		for range 2 {
			for chunk := range slices.Chunk([]byte(text), int(size)+1) {
				stream.Add(chunk)
			}
			stream.End(cut)
		}
		if string(got) != want+want {
			t.Errorf("in chunks, twice: %q; want %q", got, want)
		}
	})
}

func TestCostIsLinear(t *testing.T) {
	for name, secretsOf := range map[string]func(size int) []string{
		"the mask itself": func(size int) []string { return slices.Repeat([]string{"*"}, size/100) },
		"long":            func(size int) []string { return []string{"*", strings.Repeat("*", size/10) + "!"} },
		"prefixes": func(size int) (secrets []string) {
			for n := 1; n*n < size/10; n++ {
				secrets = append(secrets, strings.Repeat("*", n))
			}
			return secrets
		},
		"many": func(size int) (secrets []string) {
			for n := range size / 100 {
				secrets = append(secrets, fmt.Sprint("**", n))
			}
			return secrets
		},
	} {
		t.Run(name, func(t *testing.T) {
			costtest.Linear(t, 100_000, 4*costtest.MiB, func(size int) func() {
				secrets, text := secretsOf(size), bytes.Repeat([]byte("*"), size)
				return func() {
					set := mask.NewSet(secrets)
					if masked, _ := set.Apply(text, true, size); len(masked) > size || len(masked) == 0 {
						t.Errorf("%d bytes became %d", size, len(masked))
					}
					stream := set.Stream(func([]byte) {})
					for chunk := range slices.Chunk(text, 1) {
						stream.Add(chunk)
					}
				}
			})
		})
	}
}
