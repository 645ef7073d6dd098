# What a process is doing, as told by its stack. The first entry that matches wins.
#
#   doing       compiling: work that pages nobody.
#               computing: work, as long as the frame changes.
#               fetching, device: a wait that may be sound, so it proves nothing.
#               idle, waiting: it has no work, or waits for another process of the server.
#               collective, blocked: proof of a hang, if it sleeps there.
#   frames      A regex, searched in each frame of the main thread, written as "FILE FUNCTION".
#   innermost   Search only so many frames.
#   any_thread  Search the other threads too.
#   line        A regex, searched in the source line of the innermost frame.
#   cause, remedy   For the page. Without them it has only the frame.

- doing: compiling
  # Not those whole packages, which also wrap the calls of compiled code.
  frames: >-
    _dynamo/convert_frame\.py|_inductor/compile_fx\.py|triton/compiler/compiler\.py|triton/runtime/autotuner\.py \S*bench|flashinfer/jit/\S+ \S*(build|run_ninja)
  cause: It is stuck in a compile
  remedy: Remove stale locks from the Triton, Inductor and FlashInfer caches, and restart it. If it is only slow, raise compile_limit.

- doing: fetching
  frames: /filelock/|torch/utils/file_baton\.py
  cause: It waits for a lock file
  remedy: Another process holds a lock in a shared cache, or died holding it. Remove the stale lock, and restart it.

- doing: fetching
  frames: /kv_transfer/|/kv_offload/|/lmcache/|/nixl|/mooncake
  cause: It waits for a KV transfer
  remedy: Check the peer or the remote cache and the network to it. A restart of this server alone may not help.

- doing: fetching
  frames: /huggingface_hub/|/modelscope/|/botocore/|/requests/|/urllib3?/|/httpcore/|http/client\.py|/lora/\S+ \S*load|\s\S*download
  cause: It waits for a download
  remedy: Check the network to the model hub or the store, or put the files on a local disk.

- doing: device
  frames: \s(\w+\.)?(synchronize|block_until_ready)$
  innermost: 1
  any_thread: true
  line: synchronize\(|\.(item|tolist|cpu)\(\)
  cause: It waits for the GPU
  remedy: A kernel or a collective has not ended. Look for an Xid in dmesg, and restart it. If it returns, try --disable-custom-all-reduce.

- doing: idle
  frames: \s\S*(_process_input_queue|run_engine_loop|_run_once|run_until_complete)$|asyncio/runners\.py
  innermost: 4

- doing: waiting
  frames: shm_broadcast\.py

- doing: collective
  frames: distributed_c10d\.py|/device_communicators/|distributed/parallel_state\.py|\s\S*(all_?reduce|all_gather|barrier)$
  innermost: 6
  line: all_?reduce\(|all_gather\(|barrier\(
  cause: A collective never completed
  remedy: Restart vLLM's whole process group. If it returns, check the links between the cards, and try NCCL_P2P_DISABLE=1.

- doing: blocked
  frames: /(threading|queue)\.py \S*(wait|acquire|join|get|put|_wait_for_tstate_lock)$|multiprocessing/synchronize\.py
  innermost: 1
  line: \.acquire\(|with\s.*(?i:lock|mutex)
  cause: It waits for a lock that nobody releases
  remedy: Restart vLLM's whole process group, and report it to vLLM with the stacks from the evidence.

- doing: blocked
  frames: /socket\.py|/zmq/|multiprocessing/connection\.py
  innermost: 1
  line: \.recv\w*\(
  cause: It waits on a socket that says nothing
  remedy: Restart vLLM's whole process group. The stacks in the evidence show whose message it waits for.

- doing: other
  frames: /xgrammar/|/llguidance/|/outlines|/structured_output/
  cause: It is stuck on a grammar for structured output
  remedy: Restart it, and look for a request with a huge or recursive schema or regex.

- doing: computing
  frames: /model_executor/(models|layers)/|/attention/
