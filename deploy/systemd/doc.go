// Package systemd holds kiln's units, and checks them with systemd-analyze.
package systemd
