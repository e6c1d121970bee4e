package node

import (
	"github.com/spf13/pflag"

	"example.com/kiln/cmd/kiln/internal/cliflag"
	"example.com/kiln/cmd/kiln/internal/exit"
	"example.com/kiln/jobs"
)

// policyFlags are what the operator allows. Every node admits jobs, so all should have the same.
type policyFlags struct {
	maximums     jobs.Limits
	languagesDir string
}

func (f *policyFlags) addFlags(flags *pflag.FlagSet) {
	f.maximums = jobs.DefaultMaximums
	cliflag.AddLimits(flags, &f.maximums, "max-", "the most that a job may ask for as limits.%s")
	flags.StringVar(&f.languagesDir, "languages-dir", "", "a `DIR` of more languages, one in each subdirectory")
}

func (f *policyFlags) rules() (jobs.Rules, error) {
	languages, err := jobs.LoadLanguages(f.languagesDir)
	if err != nil {
		return jobs.Rules{}, exit.BadInput(err)
	}
	if _, err := f.maximums.Resolve(f.maximums); err != nil {
		return jobs.Rules{}, exit.BadInput(err)
	}
	return jobs.Rules{Languages: languages, Maximums: f.maximums}, nil
}

func addSecretKeysFlag(flags *pflag.FlagSet, keys *string) {
	flags.StringVar(keys, "secret-keys", "", "the `KEYS` for jobs' secrets, newest first; prefer KILN_SECRET_KEYS, which other users cannot see")
}
