# vllm-watchdog run --config config.example.yaml
#
# Lines that begin with "#~" are options: remove the mark to use one. docs/settings.md lists them all.
# Times are written like 5, 5s, 2m or 1h30m. ${VAR} comes from the environment.

targets:
  - url: http://127.0.0.1:8000       # host:port, a trailing /v1 and a path prefix all work
    name: qwen                       # default: host:port
    labels: {team: search}           # added to its alerts
    #~ api_key: ${VLLM_API_KEY}      # or api_key_file
    #~ model: qwen3_32b              # default: the first base model served
    #~ models: all                   # asks each adapter, or a gateway's models, in turn
    #~ server: auto                  # also sglang, llama.cpp and others; see docs/servers.md
    #~ log_file: /var/log/vllm.log   # gives alerts their cause
    #~ expect: {prompt: "What is 2+2?", pattern: "4|four"}   # pages on wrong answers
    #~ gpu_metrics_url: localhost:9400   # dcgm-exporter, for causes
    #~ restart:                      # off unless given; read docs/restart.md first
    #~   command: [systemctl, restart, vllm]
    #~   dry_run: true

# Any target setting, for all targets.
defaults:
  interval: 2s                       # between reads of /metrics
  hung_after: 30s                    # keep it above your longest compile and first prefill step

# Without receivers, alerts go to the watchdog's log only. Try them with: vllm-watchdog test-alert
receivers:
  #~ - {type: alertmanager, urls: ["http://127.0.0.1:9093"]}
  #~ - {type: webhook, url: "http://127.0.0.1:5001/hook"}
  #~ - {type: pagerduty, routing_key: "${PD_KEY}", severities: [critical]}
  #~ - {type: slack, url: "${SLACK_URL}", match: {team: search}}
  #~ - {type: feishu, url: "${FEISHU_URL}", secret: "${FEISHU_SECRET}"}

#~ listen: 0.0.0.0:9188                        # default: 127.0.0.1:9188
#~ external_url: https://ops.example/watchdog  # for the link in a page
#~ state_dir: /var/lib/vllm-watchdog           # default: under ~/.local/state; off keeps nothing
#~ api_token: ${TOKEN}                         # turns on acknowledging, silences and drain
#~ user_header: X-Forwarded-User               # who acknowledged, as a trusted proxy says
#~ heartbeat: {url: "${PING_URL}", interval: 60s}

#~ maintenance:
#~   - {cron: "0 3 * * sun", duration: 1h, timezone: Asia/Shanghai, match: {team: search}}

#~ groups:                                     # one page for a model, and warnings for its replicas
#~   - {by: [model], page_when: 50%, min_replicas: 1}

#~ discovery:                                  # also dns and kubernetes; see docs/fleet.md
#~   - {type: file, path: targets.json}
