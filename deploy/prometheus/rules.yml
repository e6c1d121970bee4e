# Alerting rules for kiln. docs/operations.md says what to do about each.
#
# They need only the API's /metrics. Every API node reports the whole fleet, so the rules
# take the maximum over nodes, never the sum. Give each kiln a scrape job of its own.
groups:
  - name: kiln
    rules:
      - alert: KilnDown
        expr: absent(kiln_dependency_up)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No API node of kiln is being scraped.

      - alert: KilnDependencyDown
        expr: kiln_dependency_up == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot reach {{ $labels.dependency }}."

      - alert: KilnQueueStuck
        # While every slot is busy with a long job, the queue is slow but not stuck.
        expr: |
          max by (job) (kiln_queue_oldest_age_seconds) > 300
          and max by (job) (sum without (status) (increase(kiln_jobs_finished_total[5m]))) == 0
          and max by (job) (kiln_jobs_running) < max by (job) (sum without (backend) (kiln_slots))
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Jobs wait and slots are free, but no job finishes.

      - alert: KilnQueueSlow
        expr: max by (job) (kiln_queue_oldest_age_seconds) > 3600
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: A job has waited for more than an hour.

      - alert: KilnNoWorkers
        expr: max by (job) (kiln_jobs_queued) > 0 and max by (job) (sum without (backend) (kiln_slots)) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: Jobs wait, and no worker takes jobs.

      - alert: KilnWorkerLost
        expr: max by (job, backend) (max_over_time(kiln_workers{state="lost"}[15m])) > 0
        labels: { severity: warning }
        annotations:
          summary: "A {{ $labels.backend }} worker fell silent without draining."

      - alert: KilnInfraErrors
        expr: max by (job) (increase(kiln_jobs_finished_total{status="infra_error"}[15m])) > 0
        labels: { severity: warning }
        annotations:
          summary: kiln has given up on jobs through its own fault.

      - alert: KilnTenantIncidents
        expr: max by (job, cause) (increase(kiln_alerts_total[15m])) > 0
        labels: { severity: warning }
        annotations:
          summary: "One tenant has had repeated {{ $labels.cause }}; `kiln audit --all-tenants --kind alert` says which."

      - alert: KilnWebhooksOverdue
        expr: max by (job) (kiln_webhook_overdue_seconds) > 600
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Webhooks are due and wait for their turn.

      - alert: KilnWebhooksGivenUp
        expr: max by (job) (increase(kiln_webhook_tries_total{result="gave_up"}[1h])) > 0
        labels: { severity: warning }
        annotations:
          summary: A webhook was given up.
