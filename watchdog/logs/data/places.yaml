# Where in vLLM or SGLang a crash happened. One names a crash whose error is in no entry of causes.yaml, which explains the fields.
# The pattern is searched in each frame of the traceback, and the innermost frame that matches decides.
# So a pattern must not match the wrappers that every step passes through.

version: 1
causes:
  - id: crash_in_loading
    title: The model could not be built from its files
    pattern: '/model_loader[/.]|, in (?:load_weights|\w{0,20}weight_loader\w{0,20})$'
    rank: place
    restart: futile
    explanation: >-
      The error came while vLLM built the model or read its weights. Most often this version does not
      support that checkpoint's layout or configuration.
    remedies:
      - Use the versions of vLLM and Transformers that the model's page names.
      - Try the model as its makers published it. If that loads, the conversion or quantisation is at fault.
    source: https://github.com/vllm-project/vllm/issues/8096
    examples:
      - 'File "/srv/vllm/model_executor/model_loader/utils.py", line 55, in initialize_model'
      - 'File "/srv/vllm/model_executor/layers/linear.py", line 70, in weight_loader_v2'

  - id: crash_in_quantization
    title: The engine failed in its code for quantised weights
    pattern: '/layers/quantization/|vllm_ascend/quantization/|/(?:bitsandbytes|compressed_tensors|deep_gemm)/'
    rank: place
    restart: unsure
    explanation: This quantisation may not be supported for this model, card or tensor-parallel size.
    remedies:
      - Leave out --quantization, so that vLLM chooses it from the checkpoint.
      - Try another --tensor-parallel-size, or a checkpoint with another quantisation.
    source: https://github.com/vllm-project/vllm/issues/23826
    examples:
      - 'File "/srv/vllm/model_executor/layers/quantization/fp8.py", line 310, in create_weights'

  - id: crash_in_adapter
    title: The engine failed in its code for LoRA adapters
    pattern: '(?:vllm|vllm_ascend|srt)/lora/'
    rank: place
    restart: unsure
    explanation: One adapter, or LoRA on this model, is the likely trigger.
    remedies:
      - Find the adapter that the last requests used, and take it out.
      - Start without --enable-lora to confirm it, or merge the adapter into the model.
    source: https://github.com/vllm-project/vllm/issues/11702
    examples:
      - 'File "/srv/vllm/lora/worker_manager.py", line 120, in _load_adapter'

  - id: crash_in_speculation
    title: The engine failed in speculative decoding
    pattern: '/spec_decode/|srt/speculative/|/rejection_sampler\.py'
    rank: place
    restart: helps
    explanation: The error came while draft tokens were proposed or checked.
    remedies:
      - If it returns, start without --speculative-config.
    source: https://github.com/vllm-project/vllm/issues/27969
    examples:
      - 'File "/srv/vllm/v1/spec_decode/eagle.py", line 210, in propose'

  - id: crash_in_structured_output
    title: The engine failed on a request for structured output
    pattern: '/(?:structured_output|guided_decoding|constrained|xgrammar|llguidance|outlines|outlines_core)/'
    rank: place
    restart: helps
    explanation: >-
      One request's schema, grammar or tools set it off, and the same request will again. It is more
      likely with speculative decoding.
    remedies:
      - Find the client that asked for a schema or a tool just before.
      - Choose another backend in --structured-outputs-config, or start without --speculative-config.
    source: https://github.com/vllm-project/vllm/issues/47025
    examples:
      - 'File "/srv/vllm/v1/structured_output/backend_guidance.py", line 160, in validate_tokens'

  - id: crash_in_kv_connector
    title: The engine failed in its KV connector
    pattern: '/distributed/kv_transfer/|srt/disaggregation/(?:base|common)/|/kv_offload/|/(?:lmcache|nixl|nixl_cu\d\d|mooncake)/'
    rank: place
    restart: helps
    explanation: The error came while KV blocks were stored, fetched or sent to another server.
    remedies:
      - Check the connector's peer or store, and the network to it.
      - Use a version of the connector that is made for this vLLM, or start without --kv-transfer-config.
    source: https://github.com/LMCache/LMCache/issues/2306
    examples:
      - 'File "/srv/lmcache/integration/vllm/vllm_v1_adapter.py", line 900, in start_load_kv'

  - id: crash_in_multimodal_input
    title: The engine failed on an image, a video or a sound
    pattern: '(?:vllm|srt)/multimodal/|, in (?:_execute_mm_encoder|_gather_mm_embeddings|embed_multimodal|get_multimodal_embeddings)$'
    rank: place
    restart: unsure
    explanation: >-
      The error came while such an input was prepared or encoded. At the start, vLLM does that with the
      largest that it would accept.
    remedies:
      - Lower --limit-mm-per-prompt, to 0 for what you do not serve.
      - Find the request that came just before, and use the version of Transformers that the model's page names.
    source: https://github.com/vllm-project/vllm/blob/main/vllm/v1/worker/gpu_model_runner.py
    examples:
      - 'File "/srv/vllm/v1/worker/gpu_model_runner.py", line 2790, in _execute_mm_encoder'

  - id: crash_in_attention_backend
    title: The engine failed in its attention backend
    pattern: '/attention/(?:backends|ops)/|srt/layers/attention/|/(?:vllm_flash_attn|flash_attn|xformers)/|/flashinfer/(?:decode|prefill|mla)\b|vllm_ascend/attention/'
    rank: place
    restart: unsure
    explanation: The backend may not support this card, head size or type of KV cache.
    remedies:
      - Choose another with --attention-backend.
      - On older versions, choose it with VLLM_ATTENTION_BACKEND.
      - Leave out --kv-cache-dtype.
    source: https://github.com/vllm-project/vllm/issues/43473
    examples:
      - 'File "/srv/vllm/v1/attention/backends/flashinfer.py", line 1200, in build'

  - id: crash_in_experts
    title: The engine failed in a mixture-of-experts layer
    pattern: '/fused_moe[/.]|srt/layers/moe/|/(?:deep_ep|pplx_kernels|eplb)/'
    rank: place
    restart: unsure
    explanation: The error came while tokens were sent to the experts, or in the experts' kernel.
    remedies:
      - Choose another --all2all-backend, or start without --enable-expert-parallel.
      - Across hosts, check the network between them.
    source: https://github.com/vllm-project/vllm/issues/22886
    examples:
      - 'File "/srv/deep_ep/buffer.py", line 400, in internode_dispatch'

  - id: crash_in_compiled_code
    title: The engine failed in code that torch.compile made
    pattern: '/torch_compile_cache/|/torchinductor_\w{1,40}/'
    rank: place
    restart: unsure
    explanation: That code is kept between runs, and may have been made for other settings or another version.
    remedies:
      - Delete the compile cache, which is the folder that the traceback names.
      - Start with --enforce-eager to confirm it.
    source: https://github.com/vllm-project/vllm/blob/main/docs/design/debug_vllm_compile.md
    examples:
      - 'File "/srv/.cache/vllm/torch_compile_cache/0a1b/rank_0_0/inductor_cache/ab/cab.py", line 40, in call'
