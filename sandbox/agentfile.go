package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
)

// FindAgent returns configured, or if that is empty the kiln-agent beside this executable.
func FindAgent(configured string) (string, error) {
	if configured == "" {
		self, err := os.Executable()
		if err != nil {
			return "", err
		}
		configured = filepath.Join(filepath.Dir(self), "kiln-agent")
	}
	if _, err := os.Stat(configured); err != nil {
		return "", fmt.Errorf("the sandbox agent is missing: %w; `make build` puts kiln-agent beside kiln", err)
	}
	return filepath.Abs(configured)
}
