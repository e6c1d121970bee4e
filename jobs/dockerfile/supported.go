package dockerfile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/parser"
)

// supported has the instructions that kiln builds, each with the options that it may have.
var supported = map[string][]string{
	"FROM": {"platform"}, "RUN": nil, "ARG": nil, "ENV": nil, "USER": nil, "WORKDIR": nil, "SHELL": nil,
	"COPY": {"from", "chown", "chmod", "link"},
	"ADD":  {"chown", "chmod", "link", "checksum", "unpack"},
}

// metadata has the instructions that change no file, and say nothing that a job could heed.
var metadata = []string{"CMD", "ENTRYPOINT", "EXPOSE", "HEALTHCHECK", "LABEL", "MAINTAINER", "STOPSIGNAL", "VOLUME"}

func checkInstruction(node *parser.Node, ignoreMetadata bool) error {
	name := strings.ToUpper(node.Value)
	options, known := supported[name]
	switch {
	case slices.Contains(metadata, name) && ignoreMetadata:
		return nil
	case slices.Contains(metadata, name):
		return fmt.Errorf("%s is not supported, since no job would heed it; remove it, or skip it with --ignore-metadata (ignore_metadata)", name)
	case name == "ONBUILD":
		return fmt.Errorf("%s is not supported", name)
	case !known:
		return nil // The parser refuses it, and suggests what was meant.
	}
	for _, flag := range node.Flags {
		if option, _, _ := strings.Cut(strings.TrimPrefix(flag, "--"), "="); !slices.Contains(options, option) {
			return fmt.Errorf("%s --%s is not supported", name, option)
		}
	}
	for source := node.Next; name == "ADD" && source != nil && source.Next != nil; source = source.Next {
		if IsGit(source.Value) {
			return fmt.Errorf("%s of a git repository is not supported; use RUN git clone", name)
		}
	}
	return nil
}

// IsURL says whether a source of ADD is to be fetched.
func IsURL(source string) bool {
	return strings.HasPrefix(source, "http://") || strings.HasPrefix(source, "https://")
}

// IsGit says whether Docker would take a source of ADD for a git repository.
func IsGit(source string) bool {
	repository, _, _ := strings.Cut(source, "#")
	return IsURL(source) && strings.HasSuffix(repository, ".git") ||
		slices.ContainsFunc([]string{"git@", "git://", "ssh://"}, func(prefix string) bool { return strings.HasPrefix(source, prefix) })
}
