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
  deferred: [num_requests_waiting_by_reason reason=deferred]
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
counters:
  failed_transfers:
    series: [nixl_num_failed_transfers_total]
    reason: kv_transfer_failing
    words: A KV transfer failed for {share} of requests
  failed_notifications:
    series: [nixl_num_failed_notifications_total]
    reason: kv_transfer_failing
    words: The notice of a KV transfer failed for {share} of requests
  expired_transfers:
    series: [nixl_num_kv_expired_reqs_total]
    reason: kv_transfer_failing
    words: No decode worker fetched the KV cache of {share} of requests
  corrupted:
    series: [corrupted_requests_total]
    reason: corrupt_output
    words: The logits held NaN for {share} of requests
    fails_requests: true
  repeating:
    series: [request_success_total finished_reason=repetition]
    reason: corrupt_output
    words: The reply was ended for repeating itself in {share} of requests
    is_usual: true
  accepted_drafts:
    series: [spec_decode_num_accepted_tokens_total]
    of: [spec_decode_num_draft_tokens_total]
    reason: speculation_failing
    words: The engine accepts {share} of its draft tokens
    is_good: true
