// Package nginx holds the configuration of nginx as kiln's proxy, and tests kiln behind it.
package nginx

import _ "embed"

// Config is the text of kiln.conf.
//
//go:embed kiln.conf
var Config string
