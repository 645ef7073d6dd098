title: SGLang
owners: [sglang]
prefixes: ["sglang:", sglang_]
ranks: [dp_rank]
role_label: engine_type
role_stale_for: 30
processes: true
routes: [ready, server_info]
# Its /health generates a token, and marks the server unready if that is late. A quick 503 means that it is starting.
health: at_start
loading: ""
extras: true
without_metrics: Without metrics a hang is a warning first, and pages much later. Start SGLang with --enable-metrics.
series:
  running: [num_running_reqs priority=]
  # A prefill or decode worker keeps the requests that wait for its peer apart. Older versions name two of them otherwise.
  waiting:
    - >-
      num_queue_reqs priority= + num_decode_prealloc_queue_reqs priority= + num_decode_transfer_queue_reqs priority=
      + num_prefill_bootstrap_queue_reqs priority= + num_prefill_prealloc_queue_reqs priority=
      + num_prefill_inflight_queue_reqs priority= + num_prefill_infight_queue_reqs priority= + num_grammar_queue_reqs priority=
  deferred:
    - >-
      num_grammar_queue_reqs priority= + num_decode_transfer_queue_reqs priority=
      + num_prefill_inflight_queue_reqs priority= + num_prefill_infight_queue_reqs priority=
  delivered: [time_to_first_token_seconds_count + inter_token_latency_seconds_count]
  kv_usage: [token_usage]
  # Both *_tokens_total move only when a request ends. Before the first of these, latency is the best trace.
  generation_tokens: [realtime_tokens_total mode=decode, inter_token_latency_seconds_count]
  prompt_tokens: [realtime_tokens_total mode=prefill_compute|prefill_cache, time_to_first_token_seconds_count]
  cached_tokens: [realtime_tokens_total mode=prefill_cache]
  kv_tokens: [max_total_num_tokens]
  first_tokens: [time_to_first_token_seconds_count]
  first_token_seconds: [time_to_first_token_seconds_sum]
  gaps: [inter_token_latency_seconds_count]
  gap_seconds: [inter_token_latency_seconds_sum]
counters:
  failed_transfers:
    series: [num_transfer_failed_reqs_total + num_bootstrap_failed_reqs_total]
    reason: kv_transfer_failing
    words: A KV transfer failed for {share} of requests
  draft_acceptance:
    series: [spec_accept_rate]
    reason: speculation_failing
    words: The engine accepts {share} of its draft tokens
    is_a_share: true
    is_good: true
