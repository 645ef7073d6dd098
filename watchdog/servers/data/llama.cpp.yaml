title: llama.cpp
owners: [llamacpp]
reader: slots
prefixes: ["llamacpp:"]
unit: steps
prefill: blocks
extras: true
processes: true
without_metrics: Without /slots or /metrics a hang pages much later. Start it with --metrics, and set api_key if needed.
series:
  running: [requests_processing]
  waiting: [requests_deferred]
  generation_tokens: [n_decode_total]  # the token counters move only when a request ends
