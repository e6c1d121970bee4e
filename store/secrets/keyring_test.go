package secrets

import (
	"encoding/json"
	"strings"
	"testing"

	"example.com/kiln/jobs"
)

func keyring(t *testing.T, keys ...string) Keyring {
	t.Helper()
	parsed, err := ParseKeyring(strings.Join(keys, ","))
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func TestSealedSecretsOpenOnlyForTheirTenantAndKey(t *testing.T) {
	old, current := NewKey(), NewKey()
	given := jobs.Job{Secrets: map[string]string{"A": "hunter2"}, Setup: &jobs.Setup{Secrets: map[string]string{"B": "hunter3"}}}
	sealed := given
	if err := keyring(t, old).Seal("acme", &sealed); err != nil {
		t.Fatal(err)
	}
	if stored, _ := json.Marshal(sealed); strings.Contains(string(stored), "hunter") || given.Setup.Secrets["B"] != "hunter3" {
		t.Fatalf("stored %s; the caller's job has %v", stored, given.Setup.Secrets)
	}

	opened := sealed
	if err := keyring(t, current, old).Open("acme", &opened); err != nil || opened.Secrets["A"] != "hunter2" || opened.Setup.Secrets["B"] != "hunter3" {
		t.Errorf("after a rotation: %v, %v", opened.Secrets, err)
	}
	if keyring(t, current).Open("acme", new(sealed)) == nil {
		t.Error("opened without its key")
	}
	if keyring(t, old).Open("other", new(sealed)) == nil {
		t.Error("opened for another tenant")
	}
}

func TestWithoutAKeyOnlyJobsWithSecretsAreRefused(t *testing.T) {
	if err := keyring(t).Seal("acme", &jobs.Job{}); err != nil {
		t.Error(err)
	}
	if err := keyring(t).Seal("acme", &jobs.Job{Secrets: map[string]string{"A": ""}}); err == nil {
		t.Error("a secret was let through in the clear")
	}
	if _, err := ParseKeyring("c2hvcnQ="); err == nil || strings.Contains(err.Error(), "c2hvcnQ") {
		t.Errorf("a short key: %v", err)
	}
}

// FuzzKeyring checks that any keyring which parses opens what it sealed, and only for the same tenant.
func FuzzKeyring(f *testing.F) {
	f.Add(NewKey()+", "+NewKey(), "TOKEN", "value")
	f.Fuzz(func(t *testing.T, keys, name, value string) {
		parsed, err := ParseKeyring(keys)
		if err != nil || keys == "" {
			return
		}
		job := jobs.Job{Secrets: map[string]string{name: value}}
		if err := parsed.Seal("a", &job); err != nil {
			t.Fatal(err)
		}
		if parsed.Open("b", new(job)) == nil {
			t.Error("another tenant opened the secret")
		}
		if err := parsed.Open("a", &job); err != nil || job.Secrets[name] != value {
			t.Errorf("%q came back as %q: %v", value, job.Secrets[name], err)
		}
	})
}
