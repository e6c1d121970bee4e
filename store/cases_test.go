package store

import (
	"bytes"
	"reflect"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/kiln/internal/costtest"
	"example.com/kiln/jobs"
)

func FuzzUnpackCasesReadsWhatADecoderReads(f *testing.F) {
	for _, seed := range []string{"", "a", "\x01", "é😀", `\`, `\u`, `"stdout":"`, "}]\n", "\xff\x00"} {
		f.Add(seed, `{"stdout":"]}\"\\","a":[{"stderr":"x"}]}`, uint8(3))
	}
	f.Fuzz(func(t *testing.T, unit, returned string, shift uint8) {
		one := jobs.CaseResult{Name: unit}
		one.SetOutput([]byte(strings.Repeat("x", int(shift))+strings.Repeat(unit, 70_000/max(len(unit), 1))), []byte(unit))
		if jsontext.Value(returned).IsValid() && len(returned) < maxReadableDepth {
			one.Returned = []byte(returned)
		}
		for _, cases := range [][]jobs.CaseResult{{}, {one, {}, one}} {
			var want []jobs.CaseResult
			encoded, err := json.Marshal(cases, lenient)
			if err != nil || json.Unmarshal(encoded, &want, lenient) != nil {
				t.Fatal("the cases cannot be decoded:", err)
			}
			packed, err := packCases(cases)
			if err != nil {
				t.Fatal(err)
			}
			if got, err := unpackCases(packed); err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("%d cases that differ, and %v", len(got), err)
			}
		}
	})
}

func FuzzDeeperThanAgreesWithADecoder(f *testing.F) {
	for _, seed := range []string{`1`, `[[1],{"a":[]}]`, `["[[[\"[["]`, `["\\",[[]]]`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, value []byte) {
		if !jsontext.Value(value).IsValid() {
			t.Skip("only valid JSON is stored")
		}
		depth, decoder := 0, jsontext.NewDecoder(bytes.NewReader(value))
		for _, err := decoder.ReadToken(); err == nil; _, err = decoder.ReadToken() {
			depth = max(depth, decoder.StackDepth())
		}
		if deeperThan(value, depth) || !deeperThan(value, depth-1) {
			t.Errorf("%s is %d deep", value, depth)
		}
	})
}

func TestReadingADeepValueCostsASmallMultipleOfItsBytes(t *testing.T) {
	costtest.Linear(t, 10_000, 2*costtest.MiB, func(depth int) func() {
		value := strings.Repeat("[", depth) + strings.Repeat("]", depth)
		return func() {
			var wrapped struct {
				TooDeep string `json:"too_deep"`
			}
			if err := json.Unmarshal(withinDepth([]byte(value)), &wrapped); err != nil || wrapped.TooDeep != value {
				t.Errorf("a value %d deep came back as %d bytes: %v", depth, len(wrapped.TooDeep), err)
			}
		}
	})
}
