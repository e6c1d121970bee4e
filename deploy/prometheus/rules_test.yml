# For `promtool test rules`. Each case shows when an alert fires, and when it must not.
rule_files: [rules.yml]
evaluation_interval: 1m

tests:
  - name: a stuck queue, seen by two API nodes, fires once
    interval: 1m
    input_series:
      - { series: 'kiln_queue_oldest_age_seconds{job="kiln", instance="a"}', values: 0+60x20 }
      - { series: 'kiln_queue_oldest_age_seconds{job="kiln", instance="b"}', values: 0+60x20 }
      - { series: 'kiln_jobs_finished_total{job="kiln", instance="a", status="ok"}', values: 7+0x15 8+1x4 }
      - { series: 'kiln_jobs_finished_total{job="kiln", instance="b", status="ok"}', values: 7+0x15 8+1x4 }
      - { series: 'kiln_jobs_running{job="kiln", instance="a"}', values: 0+0x20 }
      - { series: 'kiln_slots{job="kiln", instance="a", backend="gvisor"}', values: 4+0x20 }
    alert_rule_test:
      - { eval_time: 8m, alertname: KilnQueueStuck }
      - eval_time: 12m
        alertname: KilnQueueStuck
        exp_alerts:
          - exp_labels: { job: kiln, severity: critical }
            exp_annotations: { summary: "Jobs wait and slots are free, but no job finishes." }
      - { eval_time: 17m, alertname: KilnQueueStuck }

  - name: a fleet that is full of long jobs is slow, not stuck
    interval: 1m
    input_series:
      - { series: 'kiln_queue_oldest_age_seconds{job="kiln", instance="a"}', values: 0+60x90 }
      - { series: 'kiln_jobs_finished_total{job="kiln", instance="a", status="ok"}', values: 7+0x90 }
      - { series: 'kiln_jobs_running{job="kiln", instance="a"}', values: 4+0x90 }
      - { series: 'kiln_slots{job="kiln", instance="a", backend="gvisor"}', values: 4+0x90 }
      - { series: 'kiln_slots{job="kiln", instance="b", backend="gvisor"}', values: 4+0x90 }
    alert_rule_test:
      - { eval_time: 80m, alertname: KilnQueueStuck }
      - { eval_time: 70m, alertname: KilnQueueSlow }
      - eval_time: 80m
        alertname: KilnQueueSlow
        exp_alerts:
          - exp_labels: { job: kiln, severity: warning }
            exp_annotations: { summary: A job has waited for more than an hour. }

  - name: the last worker is lost, and later jobs arrive
    interval: 1m
    input_series:
      - { series: 'kiln_workers{job="kiln", instance="a", backend="gvisor", state="lost"}', values: 0 0 1 0+0x30 }
      - { series: 'kiln_workers{job="kiln", instance="a", backend="gvisor", state="draining"}', values: 1+0x33 }
      - { series: 'kiln_slots{job="kiln", instance="a", backend="gvisor"}', values: 4 4 0+0x31 }
      - { series: 'kiln_slots{job="kiln", instance="a", backend="docker"}', values: 0+0x33 }
      - { series: 'kiln_jobs_queued{job="kiln", instance="a"}', values: 9 9 0+0x8 5+0x20 }
    alert_rule_test:
      - { eval_time: 1m, alertname: KilnWorkerLost }
      - eval_time: 10m
        alertname: KilnWorkerLost
        exp_alerts:
          - exp_labels: { job: kiln, backend: gvisor, severity: warning }
            exp_annotations: { summary: A gvisor worker fell silent without draining. }
      - { eval_time: 20m, alertname: KilnWorkerLost }
      - { eval_time: 9m, alertname: KilnNoWorkers }
      - eval_time: 15m
        alertname: KilnNoWorkers
        exp_alerts:
          - exp_labels: { job: kiln, severity: critical }
            exp_annotations: { summary: "Jobs wait, and no worker takes jobs." }

  - name: counters fire when they rise, not for their past
    interval: 1m
    input_series:
      - { series: 'kiln_alerts_total{job="kiln", instance="a", cause="egress_denials"}', values: 3+0x9 4+0x80 }
      - { series: 'kiln_alerts_total{job="kiln", instance="a", cause="timeouts"}', values: 8+0x90 }
      - { series: 'kiln_jobs_finished_total{job="kiln", instance="a", status="infra_error"}', values: 1+0x9 2+0x80 }
      - { series: 'kiln_jobs_finished_total{job="kiln", instance="a", status="timeout"}', values: 0+5x90 }
      - { series: 'kiln_webhook_tries_total{job="kiln", instance="a", result="gave_up"}', values: 1+0x9 2+0x80 }
      - { series: 'kiln_webhook_tries_total{job="kiln", instance="a", result="will_retry"}', values: 0+5x90 }
    alert_rule_test:
      - { eval_time: 8m, alertname: KilnTenantIncidents }
      - { eval_time: 8m, alertname: KilnInfraErrors }
      - { eval_time: 8m, alertname: KilnWebhooksGivenUp }
      - eval_time: 12m
        alertname: KilnTenantIncidents
        exp_alerts:
          - exp_labels: { job: kiln, cause: egress_denials, severity: warning }
            exp_annotations: { summary: "One tenant has had repeated egress_denials; `kiln audit --all-tenants --kind alert` says which." }
      - eval_time: 12m
        alertname: KilnInfraErrors
        exp_alerts:
          - exp_labels: { job: kiln, severity: warning }
            exp_annotations: { summary: kiln has given up on jobs through its own fault. }
      - eval_time: 12m
        alertname: KilnWebhooksGivenUp
        exp_alerts:
          - exp_labels: { job: kiln, severity: warning }
            exp_annotations: { summary: A webhook was given up. }
      - { eval_time: 30m, alertname: KilnTenantIncidents }
      - { eval_time: 80m, alertname: KilnWebhooksGivenUp }

  - name: webhooks fall behind
    interval: 1m
    input_series:
      - { series: 'kiln_webhook_overdue_seconds{job="kiln", instance="a"}', values: 0+60x30 }
    alert_rule_test:
      - { eval_time: 15m, alertname: KilnWebhooksOverdue }
      - eval_time: 25m
        alertname: KilnWebhooksOverdue
        exp_alerts:
          - exp_labels: { job: kiln, severity: warning }
            exp_annotations: { summary: Webhooks are due and wait for their turn. }

  - name: Redis goes, and then the API
    interval: 1m
    input_series:
      - { series: 'kiln_dependency_up{job="kiln", instance="a", dependency="redis"}', values: 1 0 1 0 0 0 0 stale }
    alert_rule_test:
      - { eval_time: 2m, alertname: KilnDependencyDown }
      - eval_time: 6m
        alertname: KilnDependencyDown
        exp_alerts:
          - exp_labels: { job: kiln, instance: a, dependency: redis, severity: critical }
            exp_annotations: { summary: a cannot reach redis. }
      - { eval_time: 6m, alertname: KilnDown }
      - eval_time: 10m
        alertname: KilnDown
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations: { summary: No API node of kiln is being scraped. }
