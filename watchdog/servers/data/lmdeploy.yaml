title: LMDeploy
owners: [lmdeploy]
prefixes: ["lmdeploy:"]
ranks: [engine]
lag: 10  # its gauges are set on a timer
prefill: unseen
health: in_doubt
loading: initializing
routes: [is_sleeping]
extras: true
series:
  running: [num_requests_running]
  waiting: [num_requests_waiting]
  generation_tokens: [generation_tokens_total]
  prompt_tokens: [prompt_tokens_total]
