title: vLLM
owners: [vllm]
prefixes: ["vllm:", vllm_]
ranks: [ReplicaId, engine]
health: in_doubt
routes: [version, is_paused, is_sleeping, fault_tolerance]
busy: currently busy
extras: true
processes: true
python: true
hides_queue: false
counts_responses: true
quirks:
  health_generate: ["0.35"]  # it has that route. Other servers give it other meanings
  silent_steps: ["0.9.1", "0.10.2"]  # no stats for a step without output: no trace of a prefill, or of an abort
  uncounted_refusals: ["0.29", "0.32"]  # a full queue answers 503, and no counter tells that from an error
without_metrics: Without engine metrics a hang takes twice as long to page. Start vLLM without --disable-log-stats.
series:
  running: [num_requests_running]
  waiting: [num_requests_waiting]
  prompt_tokens: [prompt_tokens_total]
  generation_tokens: [generation_tokens_total]
  kv_usage: [kv_cache_usage_perc, gpu_cache_usage_perc]  # the second before 0.12
  steps: [iteration_tokens_total_count]
  corrupted: [corrupted_requests_total]
  cached_tokens: [prompt_tokens_cached_total, prefix_cache_hits_total]  # before 0.16
  awake: [engine_sleep_state sleep_state=awake]
  throughput: [avg_generation_throughput_toks_per_s]  # counts only in 0.3.0, which has no counters
  first_tokens: [time_to_first_token_seconds_count]
  first_token_seconds: [time_to_first_token_seconds_sum]
  gaps: [inter_token_latency_seconds_count, time_per_output_token_seconds_count]  # before 0.10.2
  gap_seconds: [inter_token_latency_seconds_sum, time_per_output_token_seconds_sum]
  preemptions: [num_preemptions_total]
  finished: [request_success_total]
  failed: [request_success_total finished_reason=error]
  cache: [cache_config_info]
  rejections: [admission_rejections_total]
