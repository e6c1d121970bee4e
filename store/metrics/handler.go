package metrics

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// Handler serves what read returns at each scrape, beside the metrics of this process.
func Handler(read func() []prometheus.Metric) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), reader(read))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

type reader func() []prometheus.Metric

// Describe sends no descriptions, so that registration does not call the reader.
func (reader) Describe(chan<- *prometheus.Desc) {}

func (r reader) Collect(out chan<- prometheus.Metric) {
	for _, metric := range r() {
		out <- metric
	}
}
