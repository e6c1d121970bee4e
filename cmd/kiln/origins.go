package main

import (
	"strings"

	"example.com/kiln/api/judge0"
)

// originsValue is a flag that takes the origins of web pages, parted by commas or repeated.
type originsValue struct{ origins *[]string }

func (v originsValue) Type() string { return "ORIGIN" }

func (v originsValue) String() string { return strings.Join(*v.origins, ",") }

func (v originsValue) Set(text string) error {
	for part := range strings.SplitSeq(text, ",") {
		origin, err := judge0.ParseOrigin(strings.TrimSpace(part))
		if err != nil {
			return err
		}
		*v.origins = append(*v.origins, origin)
	}
	return nil
}
