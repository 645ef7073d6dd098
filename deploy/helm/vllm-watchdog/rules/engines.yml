# Pages for engines from Prometheus. Load it instead of giving the watchdog receivers, or you are paged twice.
groups:
  - name: vllm-engines
    rules:
      # The watchdog has waited already, so there is no `for`. The window bridges a missed scrape.
      - alert: VllmIncidentOpen
        expr: max by (target, severity) (last_over_time(vllm_watchdog_incident_open[1m])) == 1
        annotations:
          summary: >-
            {{ $labels.target }} has an open incident
            {{- with printf "vllm_watchdog_reason_info{target=%q}" $labels.target | query }}:
            {{ . | first | label "reason" }}{{ end }}.
      - alert: VllmGroupIncidentOpen
        expr: max by (group) (last_over_time(vllm_watchdog_group_incident_open[1m])) == 1
        labels: {severity: critical}
        annotations:
          summary: "Too few replicas of {{ $labels.group }} serve."
      - alert: VllmRestartingOften
        expr: max by (target) (increase(vllm_watchdog_engine_restarts_total[1h])) > 2.5
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.target }} restarted three times or more in the last hour."
