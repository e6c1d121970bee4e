// Package prometheus holds kiln's alerting rules, and checks them with promtool.
package prometheus
