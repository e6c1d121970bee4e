package records_test

import (
	"fmt"
	"strings"
	"testing"

	"example.com/kiln/internal/costtest"
	"example.com/kiln/jobs"
	"example.com/kiln/jobs/records"
)

func TestAPackedBlobOfTooManyCasesIsRefusedWithoutUnpackingIt(t *testing.T) {
	for _, text := range []string{strings.Repeat("{}\n", 4<<20), "[" + strings.Repeat("{},", 4<<20)} {
		blob := []byte(gzipped(text))
		costtest.Within(t, 8*costtest.MiB, func() {
			if _, err := records.ParseCases(blob); !strings.HasPrefix(fmt.Sprint(err), "cases: has more than the maximum of 10000") {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestBlankLinesCostInProportion(t *testing.T) {
	costtest.Linear(t, 400_000, 4*costtest.MiB, func(size int) func() {
		file := strings.Repeat("\n", size) + "{}"
		return func() {
			if _, lines, err := readAll(strings.NewReader(file)); err != nil || lines[0] != size+1 {
				t.Errorf("got %v, %v", lines, err)
			}
		}
	})
}

func TestARecordPastTheLimitIsRefusedWithItsLine(t *testing.T) {
	small := strings.Repeat(`{"a":"`+strings.Repeat("x", 900_000)+"\"}\n", 3)
	file := gzipped(small + `{"a":"` + strings.Repeat("x", 32<<20))
	costtest.Within(t, 8*costtest.MiB, func() {
		var last error
		for _, err := range records.ReadWithin(strings.NewReader(file), 1<<20) {
			last = err
		}
		if fmt.Sprint(last) != "line 4: is larger than the maximum of 1 MiB" {
			t.Errorf("got %v", last)
		}
	})
}

func TestHalfACharacterInPackedCasesIsReplaced(t *testing.T) {
	cases, err := records.ParseCases([]byte(gzipped(`{"stdin":"\ud83d"}`)))
	if err != nil || string(cases[0].Stdin.Data) != "\ufffd" {
		t.Errorf("got %+v, %v", cases, err)
	}
}

// FuzzCases checks that a worker can read each blob whose cases admission could decode one by one.
func FuzzCases(f *testing.F) {
	const text = `{"stdin":"\ud83d","args":["a"]}` + "\r\n" + `{"call":[null],"expected":{}}`
	for _, seed := range []string{text, gzipped(text), "[{},\n{}]"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, blob []byte) {
		count := 0
		for data, err := range records.EachCase(blob, new(int64)) {
			if err != nil || jobs.Decode(data, &jobs.Case{}) != nil {
				return
			}
			count++
		}
		if cases, err := records.ParseCases(blob); err != nil || len(cases) != count {
			t.Errorf("%d cases one by one, and then %d: %v", count, len(cases), err)
		}
	})
}

// FuzzReadPython checks that Python's extensions change no record of plain JSON but for its half characters.
func FuzzReadPython(f *testing.F) {
	f.Add(clean + `{"NaN":"Infinity\"\\"}`)
	f.Add(`{"a":[NaN,-Infinity,"\ud83d"]}`)
	f.Fuzz(func(t *testing.T, file string) {
		var got []string
		for record, err := range records.ReadPython(strings.NewReader(file)) {
			if err == nil {
				got = append(got, string(record.Data))
			}
		}
		count := 0
		for record, err := range records.Read(strings.NewReader(file)) {
			if err != nil || strings.Contains(strings.ToLower(string(record.Data)), `\ud`) {
				return
			}
			if count == len(got) || got[count] != string(record.Data) {
				t.Fatalf("%s is not record %d of %q", record.Data, count, got)
			}
			count++
		}
	})
}
