# promtool test rules deploy/prometheus/rules_test.yml
rule_files: [rules/watchdog.yml, rules/engines.yml]
tests:
  - name: a restart of the watchdog passes, an outage does not
    interval: 1m
    input_series:
      - {series: 'up{job="vllm-watchdog", instance="w"}', values: 1 0 1 0x5}
    alert_rule_test:
      - {eval_time: 1m, alertname: VllmWatchdogDown, exp_alerts: []}
      - eval_time: 6m
        alertname: VllmWatchdogDown
        exp_alerts:
          - exp_labels: {job: vllm-watchdog, instance: w, severity: critical}
            exp_annotations: {summary: "The watchdog at w does not answer."}
  - name: no watchdog is left to scrape
    interval: 1m
    input_series:
      - {series: 'up{job="vllm-watchdog"}', values: 1x6 stale}
    alert_rule_test:
      - {eval_time: 6m, alertname: VllmWatchdogAbsent, exp_alerts: []}
      - eval_time: 13m
        alertname: VllmWatchdogAbsent
        exp_alerts:
          - exp_labels: {job: vllm-watchdog, severity: critical}
            exp_annotations: {summary: "Prometheus has no watchdog to scrape."}
  - name: one retry passes, a failing receiver does not
    interval: 1m
    input_series:
      - {series: 'vllm_watchdog_delivery_failing{receiver="slack"}', values: 0 1 0 1x5}
    alert_rule_test:
      - {eval_time: 1m, alertname: VllmWatchdogDeliveryFailing, exp_alerts: []}
      - eval_time: 6m
        alertname: VllmWatchdogDeliveryFailing
        exp_alerts:
          - exp_labels: {receiver: slack, severity: critical}
            exp_annotations: {summary: "Alerts do not reach slack."}
  - name: an alert is dropped
    interval: 1m
    input_series:
      - {series: 'vllm_watchdog_deliveries_total{receiver="slack", result="ok"}', values: 0+1x9}
      - {series: 'vllm_watchdog_deliveries_total{receiver="slack", result="dropped"}', values: 0x4 1x4}
    alert_rule_test:
      - {eval_time: 4m, alertname: VllmWatchdogAlertsDropped, exp_alerts: []}
      - eval_time: 6m
        alertname: VllmWatchdogAlertsDropped
        exp_alerts:
          - exp_labels: {receiver: slack, result: dropped, severity: warning}
            exp_annotations: {summary: "An alert for slack was dropped."}
  - name: late most of the time
    interval: 1m
    input_series:
      - {series: 'vllm_watchdog_late', values: 0 1 0x6 1 1 1 0 1 1 1 0 1 1 1 1}
    alert_rule_test:
      - {eval_time: 8m, alertname: VllmWatchdogLate, exp_alerts: []}
      - eval_time: 19m
        alertname: VllmWatchdogLate
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "The watchdog is past its capacity. Add shards or lengthen the interval."}
  - name: a rejected config
    interval: 1m
    input_series:
      - {series: 'vllm_watchdog_config_ok', values: 1x6 0x9}
    alert_rule_test:
      - {eval_time: 8m, alertname: VllmWatchdogConfigRejected, exp_alerts: []}
      - eval_time: 13m
        alertname: VllmWatchdogConfigRejected
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "The config is invalid. The watchdog runs on the previous one, and would not start again."}
  - name: a failing store
    interval: 1m
    input_series:
      - {series: 'vllm_watchdog_store_ok', values: 1x6 0x9}
    alert_rule_test:
      - {eval_time: 8m, alertname: VllmWatchdogStoreFailing, exp_alerts: []}
      - eval_time: 13m
        alertname: VllmWatchdogStoreFailing
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "The watchdog cannot write to its state_dir."}
  - name: a failing source
    interval: 1m
    input_series:
      - {series: 'vllm_watchdog_discovery_ok{source="dns"}', values: 1x6 0x9}
    alert_rule_test:
      - {eval_time: 8m, alertname: VllmWatchdogDiscoveryFailing, exp_alerts: []}
      - eval_time: 13m
        alertname: VllmWatchdogDiscoveryFailing
        exp_alerts:
          - exp_labels: {source: dns, severity: warning}
            exp_annotations: {summary: "Discovery from dns fails, so its targets may be out of date."}
  - name: a load balancer
    interval: 1m
    input_series:
      - {series: 'vllm_watchdog_load_balancer_suspected{target="qwen"}', values: 0x15 1x20}
    alert_rule_test:
      - {eval_time: 20m, alertname: VllmWatchdogBehindLoadBalancer, exp_alerts: []}
      - eval_time: 32m
        alertname: VllmWatchdogBehindLoadBalancer
        exp_alerts:
          - exp_labels: {target: qwen, severity: warning}
            exp_annotations: {summary: "qwen is a load balancer. Watch each engine behind it."}
  - name: two replicas make one alert, which outlasts a missed scrape
    interval: 1m
    input_series:
      - {series: 'vllm_watchdog_incident_open{target="qwen", severity="critical", instance="a"}', values: 0 1 stale 0}
      - {series: 'vllm_watchdog_incident_open{target="qwen", severity="critical", instance="b"}', values: 0 1 stale 0}
      - {series: 'vllm_watchdog_reason_info{target="qwen", reason="no_progress"}', values: 1x3}
    alert_rule_test:
      - {eval_time: 0m, alertname: VllmIncidentOpen, exp_alerts: []}
      - eval_time: 1m
        alertname: VllmIncidentOpen
        exp_alerts:
          - exp_labels: {target: qwen, severity: critical}
            exp_annotations: {summary: "qwen has an open incident: no_progress."}
      - eval_time: 2m
        alertname: VllmIncidentOpen
        exp_alerts:
          - exp_labels: {target: qwen, severity: critical}
            exp_annotations: {summary: "qwen has an open incident: no_progress."}
      - {eval_time: 3m, alertname: VllmIncidentOpen, exp_alerts: []}
  - name: the third restart in an hour
    interval: 1m
    input_series:
      - {series: 'vllm_watchdog_engine_restarts_total{target="qwen"}', values: 0x60 1x10 2x10 3x10}
    alert_rule_test:
      - {eval_time: 80m, alertname: VllmRestartingOften, exp_alerts: []}
      - eval_time: 90m
        alertname: VllmRestartingOften
        exp_alerts:
          - exp_labels: {target: qwen, severity: warning}
            exp_annotations: {summary: "qwen restarted three times or more in the last hour."}

  - name: a group pages
    interval: 15s
    input_series:
      - {series: 'vllm_watchdog_group_incident_open{group="model=qwen"}', values: 0x4 1x8}
    alert_rule_test:
      - {eval_time: 45s, alertname: VllmGroupIncidentOpen, exp_alerts: []}
      - eval_time: 2m
        alertname: VllmGroupIncidentOpen
        exp_alerts:
          - exp_labels: {group: model=qwen, severity: critical}
            exp_annotations: {summary: Too few replicas of model=qwen serve.}
