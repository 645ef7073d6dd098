title: TGI
owners: ["=id"]
prefixes: [tgi_]
unit: steps
health: in_doubt
model: tgi  # any other name is taken for an adapter
series:
  running: [batch_current_size]
  waiting: [queue_size]
  generation_tokens: [batch_inference_success method=decode, batch_inference_success_total method=decode]
  prompt_tokens: [batch_inference_success method=prefill, batch_inference_success_total method=prefill]
