# Why a server crashes, hangs or fails to start, as told by its log.
# You can add causes in a file of your own with the same shape.
#
#   id           A stable name in snake_case.
#   title        One plain clause, under 70 characters.
#   pattern      A case-sensitive Python regex, searched in one message: a log line without its
#                process prefix, level, time and [file.py:N]. Logs are large, so bound
#                every gap (.{0,80} rather than .*).
#   keywords     Plain texts, of which every match holds one. Only lines with one are searched, so
#                an entry without them slows reading.
#   rank         root: a real cause.
#                general: names only the layer that failed; used when no root is found.
#                symptom: what was noticed, such as a timeout; used when neither is.
#                place: for a frame of a traceback; see places.yaml.
#                consequence: says only that the engine is dead.
#   server       SGLang, llama.cpp or Ollama, if its remedies are not for vLLM.
#   restart      helps, unsure or futile. It opens the remedies.
#   fatal        true if this line alone shows that the engine, or its start, has failed for
#                good. The default is false.
#   startup      true if this only happens while the server starts. The default is false.
#   last_word    For an entry that is not fatal: the state that `diagnose` reports if the log
#                ends on it. The default is stalled for a symptom, and else dead.
#   explanation  What happened, in a sentence or two.
#   lasting      For an error that the engine survives: the reason of the `degraded` that `diagnose`
#                reports if the error keeps coming back, even while tokens flow.
#   remedies     What to try, best first.
#   cases        Each has a pattern, `seen`, and `remedies` that replace the general ones if the pattern matches
#                the error or the line that gives the ranks' meeting address.
#   source       A public page that supports the entry.
#   examples     Made-up messages that the pattern matches.
#
# Within a rank an error of the engine's own wins, then the earliest log line.
# For one line the first matching entry wins, so specific entries stand before general ones.

version: 1
causes:
  # Memory

  - id: device_memory_taken
    title: Too little GPU memory was free at start-up
    # A healthy start also logs "Free memory on device", without "is less than".
    pattern: 'Free memory on device .{0,60} on startup is less than'
    keywords: [' on startup is less than']
    rank: root
    restart: unsure
    fatal: true
    startup: true
    explanation: >-
      vLLM claims a fixed share of the card's total memory, and less than that was free. Another
      process holds the rest, often a worker left over from the last run.
    remedies:
      - Find what holds the memory with nvidia-smi, rocm-smi, hy-smi or npu-smi info, and stop it if it is a leftover.
      - If the card is shared on purpose, lower --gpu-memory-utilization below the free share given in the message.
      - Choose a free card with CUDA_VISIBLE_DEVICES, HIP_VISIBLE_DEVICES or ASCEND_RT_VISIBLE_DEVICES.
    source: https://github.com/vllm-project/vllm/issues/20305
    examples:
      - 'ValueError: Free memory on device (12.5/79.2 GiB) on startup is less than desired GPU memory utilization (0.9, 71.28 GiB).'
      - 'ValueError: Free memory on device cuda:1 (6.1/23.6 GiB) on startup is less than desired GPU memory utilization (0.8, 18.88 GiB).'

  - id: kv_cache_too_small
    title: The KV cache cannot hold one request of full length
    pattern: 'To serve at least one request with the model|is larger than the maximum number of tokens that can be stored in KV cache|Cannot auto-fit max_model_len'
    keywords: ['To serve at least one re', 'is larger than the maxim', 'Cannot auto-fit max_mode']
    rank: root
    restart: futile
    fatal: true
    startup: true
    explanation: >-
      The memory left after loading the weights is too small for one request as long as
      --max-model-len, so vLLM refused to start.
    remedies:
      - Lower --max-model-len to the estimated length, or the cache size in tokens, that the message gives.
      - Raise --gpu-memory-utilization, for example to 0.95, if nothing else uses the card.
      - Halve the cache's size per token with --kv-cache-dtype fp8 where the hardware supports it.
      - Spread the model over more cards with --tensor-parallel-size.
    source: https://github.com/vllm-project/vllm/issues/2418
    examples:
      - "ValueError: To serve at least one request with the model's max seq len (65536), (8.0 GiB KV cache is needed, which is larger than the available KV cache memory (5.5 GiB)."
      - "ValueError: The model's max seq len (16384) is larger than the maximum number of tokens that can be stored in KV cache (9200)."

  - id: no_memory_for_kv_cache
    title: No memory was left for the KV cache
    pattern: 'No available memory for the cache blocks'
    keywords: ['No available memory for ']
    rank: root
    restart: futile
    fatal: true
    startup: true
    explanation: >-
      The weights and the working memory of one batch used up vLLM's whole share of the card, so
      it could not create a KV cache.
    remedies:
      - If several servers share the card, start them one after the other, since each measures the free memory.
      - Otherwise raise --gpu-memory-utilization.
      - Lower --max-num-batched-tokens and --max-num-seqs, or add --enforce-eager, to need less working memory.
      - Use more cards with --tensor-parallel-size, or a quantized checkpoint.
    source: https://github.com/vllm-project/vllm/issues/2248
    examples:
      - 'ValueError: No available memory for the cache blocks.'

  - id: device_out_of_memory
    title: The GPU ran out of memory
    pattern: 'CUDA out of memory\. Tried|CUDA out of memory occurred|HIP out of memory\. Tried|NPU out of memory\. Tried|CUDA error: out of memory|CUDA Error: out of memory|HIP error: out of memory|XPU out of memory|UR_RESULT_ERROR_OUT_OF_DEVICE_MEMORY|CUBLAS_STATUS_ALLOC_FAILED|CUDA_ERROR_OUT_OF_MEMORY|Cuda failure 2 .out of memory|Triton Error \[CUDA\]: out of memory|HSA_STATUS_ERROR_OUT_OF_RESOURCES|EL0004: |PT_DEVMEM Allocation failed'
    keywords: ['CUDA out of memory. Trie', 'CUDA out of memory occur', 'HIP out of memory. Tried',
      'NPU out of memory. Tried', 'CUDA error: out of memor', 'CUDA Error: out of memor',
      'HIP error: out of memory', 'XPU out of memory', 'UR_RESULT_ERROR_OUT_OF_D', 'CUBLAS_STATUS_ALLOC_FAIL',
      'CUDA_ERROR_OUT_OF_MEMORY', 'Cuda failure 2 ', 'Triton Error [CUDA]: out', 'HSA_STATUS_ERROR_OUT_OF_',
      'EL0004: ', 'PT_DEVMEM Allocation fai']
    rank: root
    restart: unsure
    fatal: true
    explanation: >-
      An allocation on the accelerator failed. While loading, this means that the model does not
      fit; while serving, a batch needed more working memory than the KV cache had left free.
    remedies:
      - If it failed after loading the weights, lower --gpu-memory-utilization by about 0.05 to leave more headroom.
      - Lower --max-num-batched-tokens and --max-num-seqs, which bound the working memory of a step.
      - If it failed while loading the weights, raise --tensor-parallel-size or use a quantized checkpoint.
      - Check with nvidia-smi, rocm-smi, hy-smi or npu-smi info that no other process uses the card.
    source: https://github.com/vllm-project/vllm/issues/15039
    examples:
      - 'torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 768.00 MiB.'
      - 'torch.OutOfMemoryError: HIP out of memory. Tried to allocate 2.25 GiB.'
      - 'RuntimeError: NPU out of memory. Tried to allocate 514.00 MiB'
      - 'RuntimeError: CUDA out of memory occurred when warming up sampler with 384 dummy requests.'

  - id: tpu_out_of_memory
    title: The TPU ran out of memory
    pattern: 'RESOURCE_EXHAUSTED: .{0,200}(?:[Mm]emory|[Aa]llocat|reserve)'
    keywords: ['RESOURCE_EXHAUSTED: ']
    rank: root
    restart: futile
    explanation: >-
      A compiled program or its buffers do not fit in the chip's memory. The shapes are fixed, so
      the same ones fail again.
    remedies:
      - Lower --gpu-memory-utilization, --max-model-len, --max-num-batched-tokens or --max-num-seqs.
      - Use more chips with --tensor-parallel-size.
    source: https://github.com/vllm-project/vllm/issues/8318
    examples:
      - 'jax.errors.JaxRuntimeError: RESOURCE_EXHAUSTED: Attempting to reserve 3.20G at the bottom of memory.'

  - id: memory_changed_while_profiling
    title: Another process changed the GPU's free memory during start-up
    pattern: 'Error in memory profiling'
    keywords: ['Error in memory profilin']
    rank: root
    restart: helps
    startup: true
    explanation: >-
      vLLM sizes its cache from free memory before and after a test batch. Another process on the
      card released memory in between.
    remedies:
      - Start servers that share a card one after the other.
    source: https://github.com/vllm-project/vllm/blob/main/vllm/v1/worker/gpu_worker.py
    examples:
      - 'AssertionError: Error in memory profiling. Initial free memory 30.1 GiB, current free memory 41.0 GiB.'

  - id: shared_memory_too_small
    title: The shared memory in /dev/shm is too small
    pattern: 'Insufficient space in /dev/shm|Error while creating shared memory segment /dev/shm|failed to extend /dev/shm|System memory request exceeds memory available in /dev/shm|No space left on device: ./dev/shm'
    keywords: ['Insufficient space in /d', 'Error while creating sha', 'failed to extend /dev/sh',
      'System memory request ex', 'No space left on device:']
    rank: root
    restart: futile
    explanation: >-
      vLLM's processes and NCCL exchange data through /dev/shm, and it has no room. Containers
      get only 64 MB there by default.
    remedies:
      - With Docker, start the container with --shm-size=16g or --ipc=host.
      - 'On Kubernetes, mount an emptyDir volume with "medium: Memory" at /dev/shm.'
      - Check df -h /dev/shm for space still held by the files of crashed runs.
    source: https://github.com/vllm-project/vllm/pull/48879
    examples:
      - 'RuntimeError: Insufficient space in /dev/shm for ring buffer: 320 MiB required, 48 MiB free.'
      - 'Error while creating shared memory segment /dev/shm/nccl-Ab12Cd (size 7340032)'

  - id: host_out_of_memory
    title: The host ran out of memory
    # Not fatal: the kernel and Ray may have killed some other process.
    pattern: 'Out of memory: Kill|Memory cgroup out of memory|Reason: {1,12}OOMKilled|reason: OOMKilled|"reason": ?"OOMKilled"|"OOMKilled": ?true|killed due to the node running low on memory|killed due to memory pressure \(OOM\)|ray\.exceptions\.OutOfMemoryError|(?<!context: )std::bad_alloc|DefaultCPUAllocator: can.t allocate memory|^OSError: \[Errno 12\] Cannot allocate memory|^MemoryError\b|Available memory on node .{0,80} is less than'
    keywords: ['Out of memory: Kill', 'Memory cgroup out of mem', 'OOMKilled', 'reason: OOMKilled', '"OOMKilled"',
      '"OOMKilled":', 'killed due to the node r', 'killed due to memory pre', 'ray.exceptions.OutOfMemo',
      'std::bad_alloc', 'DefaultCPUAllocator: can', 'OSError: [Errno 12] Cann', 'MemoryError',
      'Available memory on node']
    rank: root
    restart: unsure
    explanation: >-
      Ordinary RAM ran out, not GPU memory. An allocation failed, or the kernel, the container's
      limit or Ray's memory monitor killed a process.
    remedies:
      - Raise the container's memory limit, remembering that files in /dev/shm count towards it.
      - Lower what vLLM keeps in RAM with --cpu-offload-gb, --mm-processor-cache-gb or, on older versions, --swap-space.
      - On the CPU backend, lower --gpu-memory-utilization or VLLM_CPU_KVCACHE_SPACE, which size its share of RAM.
      - Run dmesg -T on the host to see which process was killed and how large it was.
    source: https://github.com/vllm-project/vllm/issues/2669
    examples:
      - 'Memory cgroup out of memory: Killed process 4312 (VLLM::EngineCor) total-vm:81234560kB'
      - 'Reason:       OOMKilled'
      - 'ray.exceptions.OutOfMemoryError: Task was killed due to the node running low on memory.'
      - 'what():  std::bad_alloc'

  # Faults on the device

  - id: uncorrectable_ecc_error
    title: The GPU's memory has an uncorrectable error
    pattern: 'uncorrectable ECC error encountered|CUDA_ERROR_ECC_UNCORRECTABLE'
    keywords: ['uncorrectable ECC error ', 'CUDA_ERROR_ECC_UNCORRECT']
    rank: root
    restart: futile
    fatal: true
    explanation: >-
      The card found corrupt data in its own memory and could not repair it. This is almost
      always a hardware fault.
    remedies:
      - Move the service to another card or node.
      - Read the error counts with nvidia-smi -q -d ECC,ROW_REMAPPER, then drain the node and reboot it.
      - Have the card replaced if the error returns.
    source: https://github.com/vllm-project/vllm/issues/5222
    examples:
      - 'torch.AcceleratorError: CUDA error: uncorrectable ECC error encountered'

  - id: gpu_xid_error
    title: The NVIDIA driver reported a GPU error (Xid)
    # The codes that are left out report no failure. A test keeps them the same as in detection/witnesses/gpus.py.
    pattern: 'NVRM: Xid \([^)]{1,40}\): (?!(?:37|38|43|44|45|63|66|67|92|93|106|107|121|137|141|152|153|154|157|160|161|162|164|165|171|172)\b)\d|GPU has fallen off the bus'
    keywords: ['NVRM: Xid (', 'GPU has fallen off the b']
    rank: root
    restart: unsure
    explanation: >-
      The driver logged an error for one card. Codes 13 and 31 usually point to a faulty kernel;
      48, 74, 79, 94 and 95 point to the hardware.
    remedies:
      - Check that the PCI address in the message belongs to a card that this server uses.
      - Look the code up in NVIDIA's Xid catalogue, which says whether to restart the program, reset the card or reboot.
      - For a hardware code, drain the node and run nvidia-bug-report.sh before rebooting it.
    source: https://docs.nvidia.com/deploy/xid-errors/analyzing-xid-catalog.html
    examples:
      - 'NVRM: Xid (PCI:0000:5e:00): 79, pid=2210, name=python3, GPU has fallen off the bus.'
      - 'NVRM: Xid (PCI:0000:b1:00): 31, pid=873, name=python3, Ch 00000010'

  - id: illegal_memory_access
    title: A GPU kernel accessed memory that it does not own
    pattern: 'an illegal memory access was encountered|CUDA_ERROR_ILLEGAL_ADDRESS'
    keywords: ['an illegal memory access', 'CUDA_ERROR_ILLEGAL_ADDRE']
    rank: root
    restart: helps
    fatal: true
    explanation: >-
      A kernel read or wrote out of bounds, which leaves the process unable to use the GPU. The
      error surfaces late, so the traceback often blames the wrong operation.
    remedies:
      - Try a newer vLLM, as most of these are kernel bugs.
      - Add --enforce-eager, then turn off speculative decoding or change the attention backend, one at a time.
      - Reproduce it with CUDA_LAUNCH_BLOCKING=1 and --enforce-eager to get a traceback that names the right kernel.
      - If it is always the same card, look for Xid lines in dmesg.
    source: https://github.com/vllm-project/vllm/issues/32467
    examples:
      - 'RuntimeError: Triton Error [CUDA]: an illegal memory access was encountered'
      - 'RuntimeError: HIP error: an illegal memory access was encountered'

  - id: device_side_assert
    title: A check inside a GPU kernel failed
    pattern: 'device-side assert triggered'
    keywords: ['device-side assert trigg']
    rank: root
    restart: helps
    fatal: true
    explanation: >-
      A kernel met a value that it cannot handle, typically an index out of range or a NaN. One
      request can be enough to cause it.
    remedies:
      - Restart the server, and read the "Assertion ... failed" lines just before this one to see which check it was.
      - Look at the last requests for token ids outside the vocabulary, unusual images or unusual schemas.
      - Unset VLLM_ALLOW_LONG_MAX_MODEL_LEN if it is set, since positions past the model's limit can cause this.
      - Reproduce it with CUDA_LAUNCH_BLOCKING=1 and --enforce-eager to get an exact traceback.
    source: https://github.com/vllm-project/vllm/issues/11248
    examples:
      - "RuntimeError: Worker failed with error 'CUDA error: device-side assert triggered"

  - id: rocm_memory_fault
    title: A kernel on an AMD GPU or Hygon DCU hit a memory fault
    pattern: 'Memory access fault by GPU node|KERNEL VMFault|Invalid address access: 0x|HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION|HSA_STATUS_ERROR_MEMORY_FAULT'
    keywords: ['Memory access fault by G', 'KERNEL VMFault', 'Invalid address access: ', 'HSA_STATUS_ERROR_MEMORY_']
    rank: root
    restart: helps
    fatal: true
    explanation: >-
      A kernel touched an invalid address and the runtime aborted the process, usually without a
      Python traceback.
    remedies:
      - Restart with --enforce-eager, and on ROCm also with VLLM_ROCM_USE_AITER=0, to rule out graphs and AITER kernels.
      - Check that vLLM, PyTorch and Triton were built for this card and for the installed ROCm or DTK release.
      - Reproduce it with AMD_SERIALIZE_KERNEL=3 to find the kernel.
    source: https://github.com/vllm-project/vllm/issues/43605
    examples:
      - 'Memory access fault by GPU node-2 (Agent handle: 0x55aa10c0) on address 0x7f10a4200000. Reason: Unknown.'
      - 'Invalid address access: 0x7f3300a00000, Error code: 1.'
      - '>>>> KERNEL VMFault !!!! <<<<'

  - id: ascend_ai_core_error
    title: An operator failed on an Ascend AI Core
    pattern: 'there is an exception of (?:aicore|aivec|fftsplus aicore|fftsplus aivector) error|there is an (?:aicore|aivec|fftsplus aicore|fftsplus aivector) error|Aicore kernel execute failed|\[(?:aicore|vector core) exception\]'
    keywords: ['there is an exception of', 'there is an ', 'Aicore kernel execute fa', ' exception]']
    rank: root
    restart: helps
    fatal: true
    explanation: >-
      An operator faulted on the NPU, often by using an address out of range. The worker cannot
      go on using the device.
    remedies:
      - Restart the server, and find the failing kernel's name in the CANN logs under ~/ascend/log.
      - Use the CANN, torch_npu and vLLM versions that your vllm-ascend release asks for, or move to a newer release.
      - Reproduce it with ASCEND_LAUNCH_BLOCKING=1 and --enforce-eager to get an exact traceback.
    source: https://github.com/vllm-project/vllm-ascend/issues/2763
    examples:
      - 'EZ9999: The error from device(chipId:2, dieId:0), serial number is 3, there is an exception of aicore error, core id is 11'
      - 'Aicore kernel execute failed, device_id=1, stream_id=4, task_id=912'

  - id: ascend_stream_failure
    title: Work queued on an Ascend NPU failed
    pattern: 'ACL stream synchronize failed|NPU function error: .{0,40}[Aa]clrtSynchronize(?:Stream|Device)'
    keywords: ['ACL stream synchronize f', 'NPU function error: ']
    rank: root
    restart: helps
    fatal: true
    explanation: >-
      The worker waited for the NPU and learned that an earlier operator had failed or timed out.
      The traceback shows the wait, not that operator.
    remedies:
      - Restart the server, and look for the first error in the CANN logs under ~/ascend/log.
      - Check the health of the cards with npu-smi info.
      - Use the CANN, torch_npu and vLLM versions that your vllm-ascend release asks for, or move to a newer release.
      - Reproduce it with ASCEND_LAUNCH_BLOCKING=1 and --enforce-eager to find the operator.
    source: https://github.com/vllm-project/vllm-ascend/issues/2763
    examples:
      - 'RuntimeError: ACL stream synchronize failed, error code:507011'
      - 'RuntimeError: NPU function error: c10_npu::acl::AclrtSynchronizeStreamWithTimeout(stream), error code is 507015'

  - id: kernel_fault
    title: A GPU kernel faulted
    pattern: 'unspecified launch failure|CUDA error: misaligned address|an illegal instruction was encountered|CUDA error: the launch timed out|CUDA_ERROR_LAUNCH_FAILED'
    keywords: ['unspecified launch failu', 'CUDA error: misaligned a', 'an illegal instruction w',
      'CUDA error: the launch t', 'CUDA_ERROR_LAUNCH_FAILED']
    rank: root
    restart: helps
    fatal: true
    explanation: >-
      A kernel ended abnormally, and the process can no longer use the card. It is a kernel's bug,
      or a failing card if it is always the same one.
    remedies:
      - Look for Xid lines in dmesg, and for ERR! in nvidia-smi; if there are any, reset the card.
      - Add --enforce-eager, then turn off speculative decoding, one at a time.
    source: https://github.com/vllm-project/vllm/issues/27430
    examples:
      - 'torch.AcceleratorError: CUDA error: unspecified launch failure'
      - 'RuntimeError: CUDA error: misaligned address'

  - id: nvlink_error
    title: A link between GPUs failed
    pattern: 'uncorrectable NVLink error|Invalid access of peer GPU memory over nvlink'
    keywords: ['uncorrectable NVLink err', 'Invalid access of peer G']
    rank: root
    restart: unsure
    fatal: true
    explanation: >-
      Memory on another card could not be reached over NVLink. The link, the switch or that card is
      at fault.
    remedies:
      - Read nvidia-smi nvlink -e and the Xid lines in dmesg, then drain the node and reboot it.
    source: https://docs.nvidia.com/cuda/cuda-runtime-api/group__CUDART__TYPES.html
    examples:
      - 'RuntimeError: CUDA error: uncorrectable NVLink error detected during the execution'

  - id: rocm_gpu_hang
    title: An AMD GPU hung or raised a hardware exception
    pattern: 'HW Exception by GPU node|aborting with error : HSA_STATUS_ERROR_'
    keywords: ['HW Exception by GPU node', 'aborting with error : HS']
    rank: root
    restart: unsure
    fatal: true
    explanation: >-
      The ROCm runtime aborted the process after the card stopped or faulted. The driver usually
      resets the card.
    remedies:
      - Read the amdgpu lines in dmesg; if the reset failed, reboot the node.
      - Restart with --enforce-eager and VLLM_ROCM_USE_AITER=0, and update the firmware if it returns.
    source: https://github.com/vllm-project/vllm/issues/20007
    examples:
      - 'HW Exception by GPU node-3 (Agent handle: 0x5600aa) reason :GPU Hang'

  - id: xpu_device_lost
    title: An Intel GPU was lost
    pattern: 'UR_RESULT_ERROR_DEVICE_LOST|ZE_RESULT_ERROR_DEVICE_LOST|UR_RESULT_ERROR_OUT_OF_RESOURCES'
    keywords: ['UR_RESULT_ERROR_DEVICE_L', 'ZE_RESULT_ERROR_DEVICE_L', 'UR_RESULT_ERROR_OUT_OF_R']
    rank: root
    restart: unsure
    explanation: >-
      The driver reset the card or ran out of resources, often after a kernel hung or memory was
      overcommitted.
    remedies:
      - Read the xe or i915 lines in dmesg, and check the card with xpu-smi health.
      - Lower --gpu-memory-utilization, and add --enforce-eager.
    source: https://github.com/intel/llm-scaler/issues/595
    examples:
      - 'RuntimeError: level_zero backend failed with error: 20 (UR_RESULT_ERROR_DEVICE_LOST)'

  - id: illegal_cpu_instruction
    title: This build needs instructions that the CPU lacks
    pattern: 'Fatal Python error: Illegal instruction|Illegal instruction {1,12}\(core dumped\)'
    keywords: ['Fatal Python error: Ille', 'Illegal instruction']
    rank: root
    restart: futile
    fatal: true
    explanation: >-
      Native code used an instruction, such as one of AVX-512, that this processor does not have.
    remedies:
      - Compare lscpu's flags with what the build needs, and use a build for this processor.
    source: https://github.com/vllm-project/vllm/blob/main/docs/getting_started/installation/cpu.md
    examples:
      - 'Fatal Python error: Illegal instruction'

  # Drivers and builds

  - id: driver_too_old
    title: The GPU driver is too old for this build
    pattern: 'The NVIDIA driver on your system is too old|CUDA driver version is insufficient for CUDA runtime version|the provided PTX was compiled with an unsupported toolchain'
    keywords: ['The NVIDIA driver on you', 'CUDA driver version is i', 'the provided PTX was com']
    rank: root
    restart: futile
    startup: true
    explanation: >-
      vLLM or PyTorch was built with a newer CUDA than the host's driver supports.
    remedies:
      - Upgrade the host's NVIDIA driver, or use a build for the CUDA version that nvidia-smi shows.
      - On a data-centre card with the official image, set VLLM_ENABLE_CUDA_COMPATIBILITY=1.
    source: https://github.com/vllm-project/vllm/blob/main/docs/usage/troubleshooting.md
    examples:
      - 'RuntimeError: The NVIDIA driver on your system is too old (found version 12020).'
      - 'torch.AcceleratorError: CUDA error: the provided PTX was compiled with an unsupported toolchain.'

  - id: driver_library_mismatch
    title: The NVIDIA driver and its libraries differ in version
    pattern: 'system has unsupported display driver / cuda driver combination|Driver/library version mismatch|NVMLError_LibRmVersionMismatch|forward compatibility was attempted on non supported HW'
    keywords: ['system has unsupported d', 'Driver/library version m', 'NVMLError_LibRmVersionMi',
      'forward compatibility wa']
    rank: root
    restart: futile
    startup: true
    explanation: >-
      The driver libraries that the process loaded do not belong to the running kernel module.
      Either the driver was upgraded without a reboot, or a container's compatibility libraries
      hide the host's.
    remedies:
      - If nvidia-smi also fails on the host, reboot the node.
      - In a container, put the host's libraries first with LD_LIBRARY_PATH=/usr/local/nvidia/lib64:/usr/local/nvidia/lib.
      - Unset VLLM_ENABLE_CUDA_COMPATIBILITY if the host's driver is new enough without it.
    source: https://github.com/gpustack/gpustack/issues/4678
    examples:
      - 'RuntimeError: Error 803: system has unsupported display driver / cuda driver combination'
      - 'Failed to initialize NVML: Driver/library version mismatch'

  - id: no_device_found
    title: vLLM found no accelerator
    pattern: '^RuntimeError: (?:Failed to infer device type|No CUDA GPUs are available|No HIP GPUs are available|Found no NVIDIA driver on your system)'
    keywords: ['RuntimeError: ']
    rank: root
    restart: futile
    fatal: true
    startup: true
    explanation: >-
      The process sees no usable card. The container was given none, the driver is not loaded, or
      this build of vLLM is for other hardware.
    remedies:
      - Run nvidia-smi, rocm-smi, hy-smi or npu-smi info inside the same container.
      - Pass the cards in, with --gpus all for NVIDIA or --device /dev/kfd --device /dev/dri for ROCm.
      - Check that CUDA_VISIBLE_DEVICES or HIP_VISIBLE_DEVICES is not empty and names cards that exist.
      - Set VLLM_LOGGING_LEVEL=DEBUG to see why each platform was rejected.
    source: https://github.com/vllm-project/vllm/blob/main/docs/usage/troubleshooting.md
    examples:
      - 'RuntimeError: Failed to infer device type'
      - 'RuntimeError: No HIP GPUs are available'

  - id: fabric_manager_down
    title: NVIDIA's fabric manager is not running
    pattern: 'Error 802: system not yet initialized|CUDA error: system not yet initialized'
    keywords: ['Error 802: system not ye', 'CUDA error: system not y']
    rank: root
    restart: futile
    startup: true
    explanation: >-
      On a host with NVSwitch, CUDA works only while the fabric manager runs in the driver's own
      version.
    remedies:
      - Check systemctl status nvidia-fabricmanager on the host, and match its version to the driver's.
    source: https://github.com/MiniMax-AI/MiniMax-M2.5/issues/9
    examples:
      - 'RuntimeError: Unexpected error from cudaGetDeviceCount(). Error 802: system not yet initialized'

  - id: device_unavailable
    title: The accelerator is busy or cannot be opened
    pattern: 'busy or unavailable|CUDA driver initialization failed|CUDA unknown error - this may be due|NVMLError_Unknown|NVMLError_GpuIsLost|Failed to initialize NVML: Unknown Error|TPU is already in use|TPU initialization failed|Unable to initialize backend .tpu|synStatus[= ]8 \[Device not found'
    keywords: ['busy or unavailable', 'CUDA driver initializati', 'CUDA unknown error - thi', 'NVMLError_Unknown',
      'NVMLError_GpuIsLost', 'Failed to initialize NVM', 'TPU is already in use', 'TPU initialization faile',
      'Unable to initialize bac', '8 [Device not found']
    rank: root
    restart: unsure
    explanation: >-
      Another process holds the card exclusively, the container has lost its access to it, or the
      driver is in a bad state.
    remedies:
      - Stop leftover workers, and check that nvidia-smi or its equivalent works inside the container.
      - Create the container anew; if that fails too, reboot the node.
    source: https://github.com/hiyouga/LlamaFactory/issues/10240
    examples:
      - 'RuntimeError: CUDA error: CUDA-capable device(s) is/are busy or unavailable'
      - 'RuntimeError: The TPU is already in use by process with pid 41.'

  - id: cuda_forked
    title: CUDA was set up before the workers were forked
    pattern: 'Cannot re-initialize CUDA in forked subprocess|finished its bootstrapping phase'
    keywords: ['Cannot re-initialize CUD', 'finished its bootstrappi']
    rank: root
    restart: futile
    startup: true
    explanation: >-
      Something used the card, or ran the script's top level again, before vLLM started its workers.
    remedies:
      - Set VLLM_WORKER_MULTIPROC_METHOD=spawn.
      - In a script, create the engine under if __name__ == "__main__".
    source: https://github.com/vllm-project/vllm/blob/main/docs/usage/troubleshooting.md
    examples:
      - 'RuntimeError: Cannot re-initialize CUDA in forked subprocess.'

  - id: quantization_unsupported_on_device
    title: This GPU cannot run the model's quantization
    pattern: 'Quantization scheme is not supported for|quantization method \S{1,40} is not supported for the current GPU|quantization is currently not supported in|type fp8e4nv not supported in this architecture|fp8e4nv data type is not supported|Failed to find a kernel that can implement|Marlin W4A8-FP8 only support'
    keywords: ['Quantization scheme is n', ' is not supported for th', 'quantization is currentl',
      'type fp8e4nv not support', 'fp8e4nv data type is not', 'Failed to find a kernel ',
      'Marlin W4A8-FP8 only sup']
    rank: root
    restart: futile
    startup: true
    explanation: >-
      The checkpoint's number format needs a newer or another kind of card.
    remedies:
      - Use a checkpoint in a format that this card supports, such as GPTQ or plain 16-bit weights.
      - If --kv-cache-dtype is fp8, set it to auto.
      - Move the model to a newer card.
    source: https://github.com/vllm-project/vllm/issues/14040
    examples:
      - 'RuntimeError: (''Quantization scheme is not supported for '', ''the current GPU. Min capability: 89. '')'

  - id: attention_backend_unsupported
    title: No attention backend fits this model and card
    pattern: 'No valid attention backend found|Selected backend \S{1,80} is not valid for this configuration|FlashAttention only supports Ampere|Error: Cannot use FA version|Error: Sinks are only supported in|Invalid attention backend for |FlashInfer requires GPUs with'
    keywords: ['No valid attention backe', ' is not valid for this c', 'FlashAttention only supp',
      'Error: Cannot use FA ver', 'Error: Sinks are only su', 'Invalid attention backen',
      'FlashInfer requires GPUs']
    rank: root
    restart: futile
    explanation: >-
      The card, the head size, the cache's type or a feature of the model rules out the backend that
      was chosen, or all of them.
    remedies:
      - Remove --attention-backend and VLLM_ATTENTION_BACKEND, or choose TRITON_ATTN.
      - Read the reasons in the message, and drop the option that they name.
    source: https://github.com/vllm-project/vllm/blob/main/vllm/platforms/cuda.py
    examples:
      - 'ValueError: No valid attention backend found for cuda with head_size=72.'

  - id: kernel_too_large
    title: A kernel needs more shared memory than this GPU has
    pattern: 'out of resource: shared memory|out of resource: threads'
    keywords: ['out of resource: shared ', 'out of resource: threads']
    rank: root
    restart: futile
    explanation: >-
      A Triton kernel was tuned for a card with more on-chip memory. This is not /dev/shm.
    remedies:
      - Use --dtype half in place of float32, or another attention backend.
      - Upgrade vLLM, which may have settings for this card.
    source: https://github.com/triton-lang/triton/blob/main/python/triton/runtime/errors.py
    examples:
      - 'triton.runtime.errors.OutOfResources: out of resource: shared memory, Required: 98304, Hardware limit: 65536.'

  - id: compiler_missing
    title: A kernel could not be built on this host
    pattern: 'Failed to find C compiler|fatal error: Python\.h: No such file|cannot find -lcuda|Could not find nvcc|nvcc: not found|nvcc fatal |Ninja build failed|No working C\+\+ compiler found|No such file or directory: .(?:ninja|nvcc|gcc)\b|CalledProcessError: Command .{1,30}/gcc'
    keywords: ['Failed to find C compile', 'fatal error: Python.h: N', 'cannot find -lcuda', 'Could not find nvcc',
      'nvcc: not found', 'nvcc fatal ', 'Ninja build failed', 'No working C++ compiler ',
      'No such file or director', 'CalledProcessError: Comm']
    rank: root
    restart: futile
    explanation: >-
      Triton, Inductor and FlashInfer compile code on first use. The compiler, its headers or the
      CUDA toolkit is missing or does not fit.
    remedies:
      - Install gcc, ninja and Python's headers, and the CUDA toolkit if the message names nvcc.
      - Use the official image, which has them.
    cases:
      - seen: '/nvcc: not found'
        remedies:
          - No nvcc is at the path in the message. Correct CUDA_HOME, or install the CUDA toolkit at that path.
    source: https://github.com/vllm-project/vllm/issues/2997
    examples:
      - 'RuntimeError: Failed to find C compiler. Please specify via CC environment variable.'

  - id: no_kernel_for_device
    title: This build has no kernels for this GPU
    pattern: 'no kernel image is available for execution on the device|CUDA error: invalid device function|HIP error: invalid device function|hipErrorNoBinaryForGpu'
    keywords: ['no kernel image is avail', 'CUDA error: invalid devi', 'HIP error: invalid devic',
      'hipErrorNoBinaryForGpu']
    rank: root
    restart: futile
    explanation: >-
      vLLM, PyTorch or a kernel library was not compiled for this card's architecture. The card
      is too new or too old for the build.
    remedies:
      - Install a build or image that lists this card as supported.
      - Build from source with the card's architecture in TORCH_CUDA_ARCH_LIST or PYTORCH_ROCM_ARCH.
      - If only one quantization method or attention backend fails, choose another.
    source: https://github.com/vllm-project/vllm/issues/19906
    examples:
      - 'torch.AcceleratorError: CUDA error: no kernel image is available for execution on the device'
      - 'RuntimeError: HIP error: invalid device function'

  - id: triton_unsupported_target
    title: Triton cannot compile for this card
    pattern: 'unsupported target: .gfx[0-9a-f]{3,4}'
    keywords: ['unsupported target: ']
    rank: root
    restart: futile
    explanation: >-
      The installed Triton has no back end for this architecture, as with gfx906. Kernels are
      compiled on first use, so the server may start well and die on its first request.
    remedies:
      - Use an image whose Triton supports the card, such as the vendor's image for that exact DCU model.
      - On a vLLM release that still has the V0 engine, try VLLM_USE_V1=0 with VLLM_USE_TRITON_FLASH_ATTN=0.
      - Move the model to a newer card.
    source: https://github.com/vllm-project/vllm/pull/33811
    examples:
      - "loc(\"/srv/venv/vllm/ops/attention.py\":88:0): error: unsupported target: 'gfx906'"

  - id: undefined_symbol
    title: The vLLM wheel does not match the installed PyTorch
    # Only the libraries that vLLM cannot do without; see extension_import_failed for the rest.
    pattern: '^ImportError: \S{0,300}(?:vllm/_C|torch/lib/)\S{0,80}: undefined symbol'
    keywords: [': undefined symbol']
    rank: root
    restart: futile
    fatal: true
    startup: true
    explanation: >-
      Compiled code asked for a function that the installed libraries do not have. The wheel does
      not match the installed PyTorch, or PyTorch does not match its CUDA libraries.
    remedies:
      - Install vLLM in a fresh environment and let it bring the PyTorch version that it pins.
      - On ROCm, DCU or Ascend, take vLLM and PyTorch from the same vendor release.
      - If you must keep your PyTorch, build vLLM from source against it.
    source: https://github.com/vllm-project/vllm/issues/13608
    examples:
      - 'ImportError: /srv/venv/lib/python3.12/site-packages/vllm/_C.abi3.so: undefined symbol: _ZN3c104cuda9SetDeviceEi'

  - id: missing_shared_library
    title: A shared library is missing
    # Not fatal: vLLM logs the same traceback for an optional package and carries on.
    pattern: '^(?:ImportError|OSError): \S{1,300}: cannot open shared object file|error while loading shared libraries: '
    keywords: [': cannot open shared obj', 'error while loading shar']
    rank: root
    restart: futile
    startup: true
    explanation: >-
      The loader could not find the library that the message names. Usually the wheel was built
      for another CUDA, ROCm or CANN version than the one installed.
    remedies:
      - Install the vLLM build for your runtime; libcudart.so.12, for example, needs CUDA 12.
      - If the library is libcuda.so.1, give the container the host's driver with --gpus all.
      - Add the library's directory to LD_LIBRARY_PATH, or source the vendor's script (env.sh for DTK, set_env.sh for CANN).
    source: https://github.com/vllm-project/vllm/issues/1738
    examples:
      - 'ImportError: libamdhip64.so.6: cannot open shared object file: No such file or directory'

  - id: python_package_missing
    title: A Python package is missing or of the wrong version
    pattern: '^ModuleNotFoundError: No module named|^ImportError: cannot import name|^ImportError: Please install|operator torchvision::nms does not exist|is already used by a Transformers config|numpy\.dtype size changed|^AttributeError: ._OpNamespace. ._\w{0,20}C. object has no attribute|^ImportError: Numba needs NumPy'
    keywords: ['ModuleNotFoundError: No ', 'ImportError: cannot impo', 'ImportError: Please inst',
      'operator torchvision::nm', 'is already used by a Tra', 'numpy.dtype size changed',
      ' object has no attribute', 'ImportError: Numba needs']
    rank: general
    restart: futile
    startup: true
    explanation: >-
      An import failed. A package is absent, or was upgraded apart from the vLLM that depends on it.
    remedies:
      - Install vLLM in a fresh environment, with the extra that the model needs, and run pip check.
    source: https://github.com/vllm-project/vllm/issues/22178
    examples:
      - 'ModuleNotFoundError: No module named ''timm'''

  # The model and the arguments

  - id: max_model_len_too_large
    title: --max-model-len is longer than the model allows
    # With VLLM_ALLOW_LONG_MAX_MODEL_LEN=1 the same sentence is only a warning.
    pattern: 'ValueError: .{0,60}User-specified max_model_len \(|Value error, User-specified max_model_len \('
    keywords: ['User-specified max_model', 'Value error, User-specif']
    rank: root
    restart: futile
    fatal: true
    startup: true
    explanation: >-
      The context length asked for is greater than the one in the model's config.json.
    remedies:
      - Remove --max-model-len, or lower it to the derived value in the message.
      - If the model's authors describe RoPE scaling for longer contexts, pass their settings with --hf-overrides.
      - Set VLLM_ALLOW_LONG_MAX_MODEL_LEN=1 only if config.json is wrong, as going past the real limit gives garbage or crashes.
    source: https://github.com/vllm-project/vllm/pull/7080
    examples:
      - 'ValueError: User-specified max_model_len (50000) is greater than the derived max_model_len (max_position_embeddings=32768)'
      - '  Value error, User-specified max_model_len (9000) is greater than the derived max_model_len (max_position_embeddings=4096)'

  - id: gated_model
    title: The model is gated and access was refused
    pattern: '^OSError: You are trying to access a gated repo|GatedRepoError: '
    keywords: ['OSError: You are trying ', 'GatedRepoError: ']
    rank: root
    restart: futile
    fatal: true
    startup: true
    explanation: >-
      The model can only be downloaded by an approved account. The server has no token, or the
      token's account has not been granted access.
    remedies:
      - Accept the model's terms on its Hugging Face page, using the account that owns the token.
      - Set HF_TOKEN in the server's own environment, inside the container if there is one.
      - Download the model beforehand and serve it from a local path.
    source: https://github.com/georgian-io/LLM-Finetuning-Toolkit/issues/158
    examples:
      - 'OSError: You are trying to access a gated repo.'

  - id: model_not_found
    title: The model was not found
    pattern: 'Invalid repository ID or local directory specified|^OSError: \S{1,300} is not a local folder and is not a valid model identifier|^OSError: \S{1,300} does not appear to have a file named config\.json|^OSError: Repo id must |^RuntimeError: Cannot find any model weights with|HFValidationError: Repo id must |RepositoryNotFoundError: |^OSError: Can.t load the configuration of |Could not detect config format for no config file'
    keywords: ['Invalid repository ID or', ' is not a local folder a', ' does not appear to have',
      'OSError: Repo id must ', 'RuntimeError: Cannot fin', 'HFValidationError: Repo ', 'RepositoryNotFoundError:',
      't load the configuration', 'Could not detect config ']
    rank: root
    restart: futile
    fatal: true
    startup: true
    explanation: >-
      The model argument names neither a directory with a complete model nor a repository that
      the server can read. A path that does not exist is taken for a repository name.
    remedies:
      - List the path from inside the container, and check that it holds config.json and the weights.
      - Check the spelling of the repository name, and set HF_TOKEN if it is private.
      - For a ModelScope name, set VLLM_USE_MODELSCOPE=true.
    source: https://github.com/vllm-project/vllm/pull/13724
    examples:
      - "  Value error, Invalid repository ID or local directory specified: '/srv/models/chat-8b'."
      - 'OSError: acme/chat-8b is not a local folder and is not a valid model identifier'

  - id: unsupported_architecture
    title: This vLLM does not support the model's architecture
    pattern: 'Model architectures \[.{1,200}\] are not supported for now|Model architecture \w{1,100} (?:was supported in vLLM until|is not supported in-tree anymore)|but Transformers does not recognize this architecture|has no vLLM implementation and|is not supported by ROCm for now'
    keywords: ['] are not supported for ', 'Model architecture ', 'but Transformers does no',
      'has no vLLM implementati', 'is not supported by ROCm']
    rank: root
    restart: futile
    fatal: true
    startup: true
    explanation: >-
      The installed vLLM or Transformers has no implementation of the architecture in the model's
      config.json. Most often the model is newer than they are.
    remedies:
      - Upgrade vLLM and Transformers, unless the message names an older version or a plugin to use.
      - Try --model-impl transformers.
      - If config.json misnames a supported architecture, correct its "architectures" field with --hf-overrides.
    source: https://github.com/vllm-project/vllm/blob/main/docs/usage/troubleshooting.md
    examples:
      - "ValueError: Model architectures ['AcmeForCausalLM'] are not supported for now."
      - 'The checkpoint you are trying to load has model type `acme` but Transformers does not recognize this architecture.'

  - id: tensor_parallel_size_mismatch
    title: The tensor-parallel size does not divide the model
    pattern: 'Total number of attention heads \(\d{1,5}\) must be divisible by tensor parallel size|^AssertionError: \d{1,9} is not divisible by \d|size is not aligned with the quantized weight shape|size_per_partition = \d{1,9} is not divisible by|weight = \d{1,9} is not divisible by weight quantization block'
    keywords: [') must be divisible by t', ' is not divisible by ', 'size is not aligned with',
      'size_per_partition = ', ' is not divisible by wei']
    rank: root
    restart: futile
    fatal: true
    startup: true
    explanation: >-
      Each card must get the same number of attention heads, and this --tensor-parallel-size does
      not allow that.
    remedies:
      - Choose a --tensor-parallel-size that divides the number of heads in the message.
      - To use every card, make up the rest with --pipeline-parallel-size or --data-parallel-size.
    source: https://github.com/vllm-project/vllm/issues/4232
    examples:
      - 'ValueError: Total number of attention heads (36) must be divisible by tensor parallel size (8).'

  - id: too_few_devices
    title: The parallel sizes need more GPUs than are visible
    # Ray's "number of required GPUs" sentence is only a warning while the cluster may still grow.
    pattern: 'World size \(\d{1,5}\) is larger than the number of available GPUs|cannot be larger than the number of available GPUs|please ensure that world_size \(\d|local_world_size \(\d{1,5}\) must be less than or equal to|^ValueError: The number of required \w{1,8} exceeds the total number of available|CUDA error: invalid device ordinal|HIP error: invalid device ordinal|DP adjusted local rank \d{1,5} is out of bounds'
    keywords: [') is larger than the num', 'cannot be larger than th', 'please ensure that world',
      ') must be less than or e', ' exceeds the total numbe', 'CUDA error: invalid devi',
      'HIP error: invalid devic', 'DP adjusted local rank ']
    rank: root
    restart: futile
    fatal: true
    startup: true
    explanation: >-
      vLLM needs one card for each worker, which is the tensor-parallel size times the
      pipeline-parallel size, and it sees fewer.
    remedies:
      - Lower --tensor-parallel-size or --pipeline-parallel-size.
      - Check CUDA_VISIBLE_DEVICES and the number of cards that the container was given.
      - To span nodes, set --distributed-executor-backend ray or --nnodes.
    source: https://github.com/vllm-project/vllm/pull/30140
    examples:
      - '  Value error, World size (4) is larger than the number of available GPUs (2) in this node.'

  - id: bfloat16_unsupported
    title: This GPU does not support bfloat16
    pattern: 'ValueError: Bfloat16 is only supported on GPUs|Value error, Bfloat16 is only supported on GPUs|Intel Arc A770 have bfloat16 accuracy'
    keywords: ['ValueError: Bfloat16 is ', 'Value error, Bfloat16 is', 'Intel Arc A770 have bflo']
    rank: root
    restart: futile
    fatal: true
    startup: true
    explanation: >-
      bfloat16 needs compute capability 8.0 or higher, which cards such as the T4 and V100 lack.
    remedies:
      - Start with --dtype half, and check the output, since some models overflow in float16.
      - Use --dtype float32 if the model fits, or move to a newer card.
    source: https://github.com/vllm-project/vllm/issues/946
    examples:
      - 'ValueError: Bfloat16 is only supported on GPUs with compute capability of at least 8.0. Your Quadro RTX 5000 GPU has compute capability 7.5.'

  - id: weights_damaged
    title: A file of the model is damaged or incomplete
    pattern: 'SafetensorError: |Weight files referenced in index but missing|PytorchStreamReader failed reading|UnpicklingError: invalid load key|Consistency check failed: file should be'
    keywords: ['SafetensorError: ', 'Weight files referenced ', 'PytorchStreamReader fail',
      'UnpicklingError: invalid', 'Consistency check failed']
    rank: root
    restart: futile
    startup: true
    explanation: >-
      A download was cut short, or the files are Git LFS pointers in place of the weights.
    remedies:
      - Compare the files' sizes with the repository's, and download them again.
    source: https://github.com/vllm-project/vllm/blob/main/vllm/model_executor/model_loader/weight_utils.py
    examples:
      - 'safetensors_rust.SafetensorError: Error while deserializing header: HeaderTooLarge'

  - id: weights_do_not_match
    title: The checkpoint does not match the model's code
    pattern: 'Following weights were not initialized from checkpoint|There is no module or parameter named|^KeyError: .(?:model\.|language_model\.|visual\.|transformer\.)?[\w.]{0,40}layers\.\d|^AssertionError: Attempted to load weight|Error\(s\) in loading state_dict|exceeds dimension size \('
    keywords: ['Following weights were n', 'There is no module or pa', 'KeyError: ', 'AssertionError: Attempte',
      'Error(s) in loading stat', 'exceeds dimension size (']
    rank: root
    restart: futile
    startup: true
    explanation: >-
      The names or shapes of the weights are not those that vLLM expects. The checkpoint was
      quantized or exported in a way that this version does not know.
    remedies:
      - Upgrade vLLM, or use the checkpoint that its authors published for vLLM.
      - Check that config.json belongs to these weights, and that an adapter was merged.
    source: https://github.com/vllm-project/vllm/blob/main/vllm/model_executor/model_loader/default_loader.py
    examples:
      - 'KeyError: ''layers.7.mlp.down_proj.weight_scale'''

  - id: quantization_mismatch
    title: The quantization setting does not fit the checkpoint
    pattern: 'Unknown quantization method|Quantization method specified in the model config|Cannot find the config file for |is not supported for quantization method|Unsupported quantization config'
    keywords: ['Unknown quantization met', 'Quantization method spec', 'Cannot find the config f',
      'is not supported for qua', 'Unsupported quantization']
    rank: root
    restart: futile
    startup: true
    explanation: >-
      --quantization or --dtype contradicts the checkpoint, or this vLLM does not know its method.
    remedies:
      - Leave out --quantization, so that config.json decides.
      - If the message names a dtype, set --dtype to one that it lists; else upgrade vLLM.
    source: https://github.com/vllm-project/vllm/blob/main/vllm/config/model.py
    examples:
      - 'ValueError: Cannot find the config file for awq'

  - id: remote_code_needed
    title: The model needs --trust-remote-code
    pattern: 'contains custom code which must be executed|requires you to execute the (?:configuration|tokenizer) file|^RuntimeError: Failed to load the model config|^RuntimeError: Failed to load the tokenizer'
    keywords: ['contains custom code whi', 'requires you to execute ', 'RuntimeError: Failed to ']
    rank: root
    restart: futile
    startup: true
    explanation: >-
      The model's repository brings code of its own, which vLLM runs only when told to.
    remedies:
      - Read that code, and then start with --trust-remote-code.
    source: https://github.com/vllm-project/vllm/blob/main/vllm/transformers_utils/config.py
    examples:
      - 'ValueError: The repository acme/chat contains custom code which must be executed to correctly load the model.'

  - id: tokenizer_unusable
    title: The tokenizer could not be loaded
    pattern: '^OSError: Can.t load tokenizer for|Couldn.t instantiate the backend tokenizer|did not match any variant of untagged enum|Tokenizer class \w{1,60} does not exist'
    keywords: ['t load tokenizer for', 't instantiate the backen', 'did not match any varian', 'Tokenizer class ']
    rank: root
    restart: futile
    startup: true
    explanation: >-
      The tokenizer's files are missing, or are newer than the installed Transformers.
    remedies:
      - Check that the model's folder has its tokenizer files, or name the base model with --tokenizer.
      - Upgrade Transformers and tokenizers.
    source: https://github.com/allenai/open-instruct/issues/738
    examples:
      - 'Exception: data did not match any variant of untagged enum ModelWrapper at line 9 column 3'

  - id: download_failed
    title: The model could not be downloaded
    pattern: '^OSError: We couldn.t connect to|LocalEntryNotFoundError: |OfflineModeIsEnabled: |HfHubHTTPError: [45]\d\d|^[\w.]{0,40}(?:ConnectionError|ReadTimeout|SSLError|ProxyError): .{0,120}huggingface\.co|CAS service error'
    keywords: ['OSError: We couldn', 'LocalEntryNotFoundError:', 'OfflineModeIsEnabled: ', 'HfHubHTTPError: ',
      'huggingface.co', 'CAS service error']
    rank: general
    restart: unsure
    startup: true
    explanation: >-
      The hub could not be reached or refused the request, and the files are not in the cache.
    remedies:
      - Check DNS, the proxy and HF_ENDPOINT from inside the container, and that HF_HUB_OFFLINE is not set by mistake.
      - Download the model beforehand and serve it from a local path.
    source: https://github.com/vllm-project/vllm/blob/main/docs/usage/troubleshooting.md
    examples:
      - 'huggingface_hub.errors.LocalEntryNotFoundError: An error happened while trying to locate the file on the Hub.'

  - id: adapter_unusable
    title: A LoRA adapter does not fit this server
    pattern: 'LoRA rank \d{1,5} is greater than max_lora_rank|expected target modules in |is not supported for LoRA|No adapter found for (?!task )|Loading lora \S{1,200} failed|is greater than the number of GPU LoRA slots|vLLM only supports modules_to_save being None|The embedding LoRA size'
    keywords: [' is greater than max_lor', 'expected target modules ', 
      'is not supported for LoR', 'No adapter found for ', 'Loading lora ', 'is greater than the numb',
      'vLLM only supports modul', 'The embedding LoRA size']
    rank: root
    restart: futile
    last_word: degraded
    explanation: >-
      The adapter is missing, has a higher rank than allowed, or changes modules that vLLM cannot
      adapt in this model.
    remedies:
      - Raise --max-lora-rank to the adapter's r, and check its path from inside the container.
      - If its modules are not supported, merge it into the base model.
    source: https://github.com/vllm-project/vllm/blob/main/vllm/lora/peft_helper.py
    examples:
      - 'ValueError: LoRA rank 128 is greater than max_lora_rank 16.'

  - id: kv_connector_misconfigured
    title: The KV connector is missing or does not fit its peer
    pattern: 'Unsupported connector type|Connector .\w{1,60}. is not registered|RuntimeError: NIXL is not available|NIXL compatibility hash mismatch|does not support HMA but HMA is enabled|Mooncake Transfer Engine initialization failed'
    keywords: ['Unsupported connector ty', ' is not registered', 'RuntimeError: NIXL is no',
      'NIXL compatibility hash ', 'does not support HMA but', 'Mooncake Transfer Engine']
    rank: root
    restart: futile
    startup: true
    explanation: >-
      The connector in --kv-transfer-config is not installed, or the two sides differ in version,
      model or layout.
    remedies:
      - Install the connector's package, and run the same vLLM, model and cache settings on both sides.
    source: https://github.com/vllm-project/vllm/blob/main/vllm/distributed/kv_transfer/kv_connector/factory.py
    examples:
      - 'RuntimeError: NIXL is not available'

  - id: bad_argument
    title: An argument was refused
    pattern: 'error: unrecognized arguments: |: error: argument |error: the following arguments are required|^(?:KeyError: .)?invalid tool call parser|--enable-auto-tool-choice requires --tool-call-parser|Reasoning parser \S{1,62} not found'
    keywords: ['error: unrecognized argu', ': error: argument ', 'error: the following arg',
      'invalid tool call parser', '--enable-auto-tool-choic', 'Reasoning parser ']
    rank: root
    restart: futile
    fatal: true
    startup: true
    explanation: >-
      This version does not know a flag or its value. Flags are often renamed or removed in an
      upgrade.
    remedies:
      - Compare the command with vllm serve --help=all for the installed version.
    source: https://github.com/vllm-project/vllm/blob/main/docs/configuration/engine_args.md
    examples:
      - 'vllm: error: unrecognized arguments: --old-flag'
      - 'KeyError: "Reasoning parser ''deepseek-r1'' not found. Available parsers: qwen3"'

  - id: settings_conflict
    title: The settings do not go together
    pattern: 'validation errors? for \w{1,40}Config\b|^Value error, |max_num_batched_tokens \(\d{1,9}\) (?:is smaller|must be greater)|Pipeline parallelism is not supported for this model|VLLM_USE_V1=1 is not supported with|does not support float16'
    keywords: ['validation error', 'Value error, ', 'max_num_batched_tokens (', 'Pipeline parallelism is ',
      'VLLM_USE_V1=1 is not sup', 'does not support float16']
    rank: symptom
    restart: futile
    startup: true
    last_word: dead
    explanation: >-
      vLLM checked its settings against each other and against the model, and refused them.
    remedies:
      - Change the option that the message names; the line after a validation error says which.
    source: https://github.com/vllm-project/vllm/blob/main/vllm/config/vllm.py
    examples:
      - 'ValueError: max_num_batched_tokens (512) is smaller than max_model_len (4096).'

  # llama.cpp

  - id: llama_model_missing
    server: llama.cpp
    title: llama.cpp cannot open the model's file
    pattern: 'failed to open GGUF file'
    keywords: ['failed to open GGUF file']
    rank: root
    restart: futile
    fatal: true
    startup: true
    explanation: >-
      The path given with -m or --lora does not exist, or may not be read.
    remedies:
      - List the path from inside the container.
    source: https://github.com/ggml-org/llama.cpp/blob/master/ggml/src/gguf.cpp
    examples:
      - 'gguf_init_from_file: failed to open GGUF file ''chat.gguf'' (No such file or directory)'

  - id: llama_model_unreadable
    server: llama.cpp
    title: The model is not a whole GGUF file
    pattern: 'invalid magic characters|data is not within the file bounds|gguf_init_from_file\w{0,10}: failed to read|error loading model: missing tensor'
    keywords: ['invalid magic characters', 'data is not within the f', 'gguf_init_from_file',
      'error loading model: mis']
    rank: root
    restart: futile
    fatal: true
    startup: true
    explanation: >-
      The file is in another format, or its download was cut short.
    remedies:
      - Compare its size and checksum with the source, and download it again.
    source: https://github.com/ggml-org/llama.cpp/blob/master/ggml/src/gguf.cpp
    examples:
      - 'gguf_init_from_file_ptr: invalid magic characters: ''<!DO'', expected ''GGUF'''

  - id: llama_architecture_unknown
    server: llama.cpp
    title: This llama.cpp does not know the model's architecture
    pattern: 'unknown model architecture: |unknown pre-tokenizer type: '
    keywords: ['unknown model architectu', 'unknown pre-tokenizer ty']
    rank: root
    restart: futile
    fatal: true
    startup: true
    explanation: >-
      The model is newer than the build.
    remedies:
      - Upgrade llama.cpp.
    source: https://github.com/ggml-org/llama.cpp/blob/master/src/llama-model.cpp
    examples:
      - 'llama_model_load: error loading model: unknown model architecture: ''acme'''

  - id: llama_out_of_memory
    server: llama.cpp
    title: The model or its context does not fit in memory
    pattern: 'cudaMalloc failed: out of memory|failed to allocate buffer for kv cache|unable to allocate \w{1,20} buffer|failed to allocate \w{1,20} buffer of size|failed to allocate compute \w{0,4} ?buffers|failed to initialize the context: std::bad_alloc'
    keywords: ['cudaMalloc failed: out o', 'failed to allocate buffe', 'unable to allocate ',
      ' buffer of size', 'failed to allocate compu', 'failed to initialize the']
    rank: root
    restart: futile
    startup: true
    explanation: >-
      llama.cpp could not allocate the weights, the KV cache or its working memory.
    remedies:
      - Lower --ctx-size, --parallel or --n-gpu-layers, or use a smaller quantization.
    source: https://github.com/ggml-org/llama.cpp/blob/master/src/llama-context.cpp
    examples:
      - 'llama_init_from_model: failed to initialize the context: failed to allocate buffer for kv cache'

  - id: llama_bad_flag
    server: llama.cpp
    title: llama.cpp refused an argument
    pattern: '^error: invalid argument: |^error while handling argument '
    keywords: ['error: invalid argument:', 'error while handling arg']
    rank: root
    restart: futile
    fatal: true
    startup: true
    explanation: >-
      This build does not know a flag or its value.
    remedies:
      - Compare the command with llama-server --help.
    source: https://github.com/ggml-org/llama.cpp/blob/master/common/arg.cpp
    examples:
      - 'error: invalid argument: --old-flag'

  - id: llama_cannot_listen
    server: llama.cpp
    title: llama.cpp cannot listen on its address
    pattern: 'couldn''t bind HTTP server socket'
    keywords: ['couldn''t bind HTTP serve']
    rank: root
    restart: unsure
    fatal: true
    startup: true
    explanation: >-
      The port is taken, or the host has no such address.
    remedies:
      - Find the listener with ss -ltnp, and check --host.
    source: https://github.com/ggml-org/llama.cpp/blob/master/tools/server/server-http.cpp
    examples:
      - 'srv         start: couldn''t bind HTTP server socket, hostname: 127.0.0.1, port: 8080'

  # The host and the network

  - id: port_in_use
    title: A port that vLLM needs is already in use
    pattern: '^OSError: \[Errno 98\] Address already in use|error while attempting to bind on address .{1,80}[Aa]ddress already in use|^zmq\.error\.ZMQError: Address already in use|Error: The server socket has failed to listen on any local network address'
    keywords: ['OSError: [Errno 98] Addr', 'error while attempting t', 'zmq.error.ZMQError: Addr',
      'Error: The server socket']
    rank: root
    restart: unsure
    fatal: true
    startup: true
    explanation: >-
      Another process listens on the API port or on one of vLLM's internal ports. It is often the
      previous server, which has not exited yet.
    remedies:
      - Find the listener with ss -ltnp, and stop it or choose another --port.
      - If several servers share a host, give each its own VLLM_PORT, which sets where the internal ports start.
    source: https://github.com/vllm-project/vllm/issues/11617
    examples:
      - 'OSError: [Errno 98] Address already in use'
      - "[Errno 98] error while attempting to bind on address ('0.0.0.0', 8410): address already in use"

  - id: disk_full
    title: A disk is full
    pattern: '^OSError: \[Errno 28\] No space left on device|^OSError: \[Errno 122\] Disk quota exceeded|No space left on device \(os error 28\)'
    keywords: ['OSError: [Errno 28] No s', 'OSError: [Errno 122] Dis', 'No space left on device ']
    rank: root
    restart: futile
    explanation: >-
      A write failed for lack of space. vLLM writes downloaded weights and compiled kernels under
      ~/.cache and the temporary directory.
    remedies:
      - Find the full file system with df -h and df -i inside the container, and include /dev/shm.
      - Point HF_HOME, VLLM_CACHE_ROOT, TRITON_CACHE_DIR and TMPDIR at a larger volume.
    source: https://github.com/huggingface/diffusers/issues/4957
    examples:
      - "OSError: [Errno 28] No space left on device: '/home/serve/.cache/vllm/torch_compile_cache'"

  - id: cannot_write
    title: A cache or a folder may not be written
    pattern: '^PermissionError: \[Errno 13\]|^OSError: \[Errno 30\] Read-only file system|getpwuid\(\): uid not found'
    keywords: ['PermissionError: [Errno ', 'OSError: [Errno 30] Read', 'getpwuid(): uid not foun']
    rank: general
    restart: futile
    explanation: >-
      The server's user may not write or read the path in the message. This is common with a
      read-only root or an arbitrary user id.
    remedies:
      - Point HOME, HF_HOME, VLLM_CACHE_ROOT and TRITON_CACHE_DIR at a volume that this user may write, and set USER.
    source: https://github.com/vllm-project/vllm/issues/10185
    examples:
      - 'PermissionError: [Errno 13] Permission denied: ''/.cache'''

  - id: out_of_files_or_threads
    title: The process ran out of files or threads
    pattern: '^[\w.]{0,40}Error: \[Errno 24\] Too many open files|ZMQError: Too many open files|can.t start new thread|Thread creation failed|pthread_create failed'
    keywords: ['[Errno 24] Too many open', 'ZMQError: Too many open ', 't start new thread',
      'Thread creation failed', 'pthread_create failed']
    rank: root
    restart: helps
    last_word: degraded
    explanation: >-
      A limit of the container or the user was reached.
    remedies:
      - Raise ulimit -n and the container's limit of processes, and set OMP_NUM_THREADS.
    source: https://github.com/vllm-project/vllm/issues/7920
    examples:
      - 'OSError: [Errno 24] Too many open files'

  - id: port_variable_is_a_uri
    title: Kubernetes has set VLLM_PORT to a URL
    pattern: 'VLLM_PORT .{1,100} appears to be a URI|invalid literal for int\(\) with base 10: .tcp://'
    keywords: [' appears to be a URI', 'invalid literal for int(']
    rank: root
    restart: futile
    startup: true
    explanation: >-
      A Service named vllm makes Kubernetes set VLLM_PORT in each pod, and vLLM reads it as its own.
    remedies:
      - Rename the Service, or set enableServiceLinks to false.
    source: https://github.com/vllm-project/vllm/blob/main/vllm/envs.py
    examples:
      - 'ValueError: VLLM_PORT ''tcp://192.0.2.3:80'' appears to be a URI.'

  - id: nccl_system_error
    title: NCCL could not set up or use a link between GPUs
    pattern: 'NCCL error.{0,160}unhandled system error|ncclSystemError: '
    keywords: ['unhandled system error', 'ncclSystemError: ']
    rank: general
    restart: unsure
    explanation: >-
      A system call failed inside NCCL, or RCCL on ROCm and DCU. The usual reasons are too little
      shared memory, the wrong network interface or missing rights for RDMA.
    remedies:
      - Start again with NCCL_DEBUG=INFO and read the first NCCL WARN line.
      - Give the container shared memory with --shm-size=16g or --ipc=host, and the IPC_LOCK capability if it uses RDMA.
      - Across nodes, set NCCL_SOCKET_IFNAME to an interface on which all of them can reach each other.
      - To narrow it down, try NCCL_IB_DISABLE=1 or NCCL_P2P_DISABLE=1, both of which cost speed.
    source: https://github.com/vllm-project/vllm/blob/main/docs/usage/troubleshooting.md
    examples:
      - 'RuntimeError: NCCL error: unhandled system error'
      - 'torch.distributed.DistBackendError: NCCL error in: /src/c10d/NCCLUtils.cpp:91, unhandled system error, NCCL version 2.27.3'

  - id: rendezvous_failed
    title: The workers could not connect to each other
    pattern: 'Gloo connectFullMesh failed|DistNetworkError: The client socket has (?:timed out|failed to connect)|DistStoreError: Timed out after \d{1,9} seconds waiting for clients'
    keywords: ['Gloo connectFullMesh fai', 'DistNetworkError: The cl', 'DistStoreError: Timed ou']
    rank: root
    restart: unsure
    fatal: true
    startup: true
    explanation: >-
      The processes could not form a group at start-up. One of them announced an address that
      the others cannot reach, or never started.
    remedies:
      - Set VLLM_HOST_IP on each node to an address that the other nodes can reach.
      - Set GLOO_SOCKET_IFNAME and NCCL_SOCKET_IFNAME on each node to that address's interface, before starting Ray.
      - Check that every node started and that no firewall blocks ports between them.
    cases:
      - seen: 'distributed_init_method=tcp://127\.'
        remedies:
          - The ranks were told to meet at a loopback address, which a rank on another node cannot reach.
          - For data parallelism across nodes, add --data-parallel-backend ray, or set --data-parallel-address.
          - If all ranks are on one node, read the log of the rank that did not join.
    source: https://github.com/gpustack/gpustack/issues/2125
    examples:
      - 'RuntimeError: Gloo connectFullMesh failed with [gloo/transport/tcp/pair.cc:152] no error'
      - 'torch.distributed.DistNetworkError: The client socket has timed out after 300000ms while trying to connect to (192.0.2.7, 29511).'

  - id: ray_placement_failed
    title: Ray could not reserve the GPUs that vLLM asked for
    pattern: 'Cannot provide a placement group (?:of|requiring) |^ValueError: Current node has no \w{1,8} available|Not enough resources to allocate \d'
    keywords: ['Cannot provide a placeme', 'ValueError: Current node', 'Not enough resources to ']
    rank: root
    restart: unsure
    fatal: true
    startup: true
    explanation: >-
      The Ray cluster did not offer enough free cards. A node has not joined, another job holds
      them, or Ray knows this node by another address than vLLM does.
    remedies:
      - Compare the free cards in ray status with --tensor-parallel-size times --pipeline-parallel-size.
      - Set VLLM_HOST_IP on each node to the address that ray list nodes shows for it.
      - Look for reservations of earlier runs with ray list placement-groups.
    source: https://github.com/vllm-project/vllm/pull/11138
    examples:
      - 'ValueError: Cannot provide a placement group requiring 12 GPUs within 1800 seconds.'

  - id: nixl_transfer_failed
    title: A KV-cache transfer over NIXL failed
    pattern: 'NIXL transfer failure: |NIXL_ERR_REMOTE_DISCONNECT|NIXL_ERR_BACKEND'
    keywords: ['NIXL transfer failure: ', 'NIXL_ERR_REMOTE_DISCONNE', 'NIXL_ERR_BACKEND']
    rank: root
    restart: unsure
    last_word: degraded
    lasting: kv_transfer_failing
    explanation: >-
      KV blocks could not be moved between the prefill and decode servers. The engine may stay up
      while the requests concerned fail, wait or return garbage.
    remedies:
      - Check whether the other server died or restarted, and restart both if the failures go on.
      - Check that VLLM_NIXL_SIDE_CHANNEL_HOST and VLLM_NIXL_SIDE_CHANNEL_PORT can be reached from the other server.
      - Check UCX_TLS and UCX_NET_DEVICES on both sides, with UCX_LOG_LEVEL=info for detail.
    source: https://github.com/vllm-project/vllm/pull/28120
    examples:
      - 'NIXL transfer failure: transfer_setup_failed | Context: {}'
      - 'nixl._bindings.nixlRemoteDisconnectError: NIXL_ERR_REMOTE_DISCONNECT'

  - id: kv_load_failed
    title: A request's KV cache did not arrive from the other server
    pattern: '^Failing \d{1,9} request\(s\) due to KV load failure|^Recovered from KV load failure|^(?:Prefill|Decode) transfer failed for request'
    keywords: ['KV load failure', ' transfer failed for req']
    rank: symptom
    restart: unsure
    last_word: degraded
    lasting: kv_transfer_failing
    explanation: The engine stays up. Each request concerned fails, or has its prompt computed again.
    remedies:
      - Check whether the other server died or restarted, and read its log from the same time.
    source: https://github.com/vllm-project/vllm/blob/main/vllm/v1/core/sched/scheduler.py
    examples:
      - 'Failing 2 request(s) due to KV load failure (failure_policy=fail, 512 tokens affected).'

  - id: mooncake_transfer_failed
    title: A KV-cache transfer over Mooncake failed
    pattern: 'Mooncake transfer failed|Mooncake transfer engine returned -?\d|Sync batch data transfer timeout|^pulling kv_caches for .{1,400} failed|^Sending to \S{1,80} failed \(ret='
    keywords: ['Mooncake transfer failed', 'Mooncake transfer engine', 'Sync batch data transfer',
      'pulling kv_caches for ', ' failed (ret=']
    rank: root
    lasting: kv_transfer_failing
    restart: unsure
    last_word: degraded
    explanation: >-
      KV blocks could not be moved between the prefill and decode servers. The engine may stay up
      while the requests concerned fail, wait or return garbage.
    remedies:
      - Check that the other server is alive and that the ports in --kv-transfer-config can be reached.
      - Check the RDMA links between the nodes, with ibv_devinfo or, on Ascend, hccn_tool.
      - Run the same vLLM and Mooncake versions on both sides.
    source: https://github.com/vllm-project/vllm-ascend/issues/7846
    examples:
      - 'Mooncake transfer failed for request cmpl-41d7'
      - "pulling kv_caches for ['cmpl-41d7'] failed: timeout"

  - id: segmentation_fault
    title: A process crashed with a segmentation fault
    pattern: 'Fatal Python error: Segmentation fault|SIGSEGV received at time=|!!! Segfault encountered|Caught signal 11 \(Segmentation fault|Segmentation fault {1,12}\(core dumped\)'
    keywords: ['Fatal Python error: Segm', 'SIGSEGV received at time', '!!! Segfault encountered',
      'Caught signal 11 (Segmen', 'Segmentation fault']
    rank: root
    restart: helps
    fatal: true
    explanation: >-
      Native code crashed on the host, for example in NCCL, a kernel library or the driver. The
      top frames of the stack dump show which.
    remedies:
      - The top frame of the stack dump names the library that crashed. Look for a newer release of that library.
    source: https://github.com/vllm-project/vllm/issues/6783
    examples:
      - 'Fatal Python error: Segmentation fault'
      - '*** SIGSEGV received at time=1760000123 on cpu 9 ***'

  - id: sagemaker_content_length
    title: SageMaker refused a reply that had no Content-Length
    pattern: 'did not specify the required Content-Length header'
    keywords: ['did not specify the requ']
    rank: root
    restart: futile
    last_word: misconfigured
    explanation: >-
      The container sent a chunked reply, which SageMaker's asynchronous inference does not
      accept. The caller gets nothing, but the engine is not at fault.
    remedies:
      - Move to a DJL (LMI) container of version 0.31.0 or later.
      - Use a real-time endpoint instead of an asynchronous one.
    source: https://github.com/deepjavalibrary/djl-serving/issues/2567
    examples:
      - '[sagemaker logs] [req-0042] The response from container primary did not specify the required Content-Length header'

  - id: multimodal_cache_lost
    title: The engine lost an image or sound that it was sent
    pattern: 'Expected a cached item for '
    keywords: ['Expected a cached item f']
    rank: root
    restart: helps
    explanation: >-
      The API server's cache of processed media and the engine's have drifted apart. The thread that
      takes in requests may die of it, while /health stays 200.
    remedies:
      - Start with --mm-processor-cache-gb 0, or upgrade vLLM.
    source: https://github.com/vllm-project/vllm/issues/31404
    examples:
      - 'AssertionError: Expected a cached item for mm_hash=''5f5f'''

  - id: multimodal_input_mismatch
    title: A request's media did not match its placeholders
    pattern: ' multimodal tokens to \d{1,9} placeholders'
    keywords: [' multimodal tokens to ']
    rank: root
    restart: helps
    explanation: >-
      The number of embeddings made from an image or sound differs from the room left for them in
      the prompt. One request is enough.
    remedies:
      - Find the request, check whether its text holds the model's own media tokens, and upgrade vLLM.
    source: https://github.com/vllm-project/vllm/blob/main/vllm/model_executor/models/utils.py
    examples:
      - 'ValueError: Attempted to assign 256 = 256 multimodal tokens to 512 placeholders'
      - 'ValueError: Attempted to assign 576 + 576 + 576 + 576 + 576 + 576 + 576 + 576 + 576 + 576 + 576 + 576 + 576 + 576 + 576 + 576 = 9216 multimodal tokens to 9000 placeholders'

  - id: sampling_met_nan
    title: The model's output held NaN
    pattern: 'probability tensor contains either '
    keywords: ['probability tensor conta']
    rank: root
    restart: unsure
    explanation: >-
      The model overflowed, most often in float16 or with a damaged quantization.
    remedies:
      - Use --dtype bfloat16, and check the weights.
    source: https://github.com/vllm-project/vllm/issues/641
    examples:
      - 'RuntimeError: probability tensor contains either `inf`, `nan` or element < 0'

  # General: these name only the layer that failed

  - id: gpu_library_failed
    title: A GPU library reported an error
    pattern: 'CUBLAS_STATUS_(?!SUCCESS)[A-Z_]{4}|CUDNN_STATUS_(?!SUCCESS)[A-Z_]{4}|HIPBLAS_STATUS_(?!SUCCESS)[A-Z_]{4}|Error: CUDA error: |Error: HIP error: |Triton Error \[(?:CUDA|HIP)\]|^CUDA error: |Failed: Cuda error |CUDA Error: '
    keywords: ['CUBLAS_STATUS_', 'CUDNN_STATUS_', 'HIPBLAS_STATUS_', 'Error: CUDA error: ', 'Error: HIP error: ',
      'Triton Error [', 'CUDA error: ', 'Failed: Cuda error ', 'CUDA Error: ']
    rank: general
    restart: unsure
    explanation: >-
      A call to the card failed. The message often comes later than the fault, which may be a lack
      of memory, a kernel's bug or mismatched libraries.
    remedies:
      - Lower --gpu-memory-utilization, and unset LD_LIBRARY_PATH if it points at another CUDA.
      - Reproduce it with CUDA_LAUNCH_BLOCKING=1 and --enforce-eager, and look for Xid lines in dmesg.
    source: https://github.com/vllm-project/vllm/blob/main/docs/usage/troubleshooting.md
    examples:
      - 'RuntimeError: CUDA error: CUBLAS_STATUS_EXECUTION_FAILED when calling cublasGemmEx'

  - id: nccl_failed
    title: NCCL reported an error
    pattern: 'NCCL error.{0,160}(?:unhandled cuda error|internal error|invalid usage|invalid argument)|ncclUnhandledCudaError: |ncclInternalError: |ncclInvalidUsage: |Duplicate GPU detected'
    keywords: ['NCCL error', 'ncclUnhandledCudaError: ', 'ncclInternalError: ', 'ncclInvalidUsage: ',
      'Duplicate GPU detected']
    rank: general
    restart: unsure
    explanation: >-
      NCCL failed without saying why. A card may be out of memory, given to two ranks, or not
      reachable from its peers.
    remedies:
      - Start again with NCCL_DEBUG=INFO and read the first NCCL WARN line.
      - Check that each rank has its own card, and try NCCL_P2P_DISABLE=1.
    source: https://github.com/vllm-project/vllm/blob/main/docs/usage/troubleshooting.md
    examples:
      - 'RuntimeError: NCCL error: unhandled cuda error (run with NCCL_DEBUG=INFO for details)'

  - id: ascend_call_failed
    title: A call to the Ascend runtime failed
    pattern: 'NPU function error: |RuntimeError: call aclnn\w{1,80} failed|HCCL function error: |The Inner error is reported as above|ERR0[0-2]\d{3} (?:PTA|OPS|DIST) '
    keywords: ['NPU function error: ', 'RuntimeError: call aclnn', 'HCCL function error: ',
      'The Inner error is repor', 'ERR0']
    rank: general
    restart: unsure
    explanation: >-
      CANN or HCCL refused an operation. The lines around it give the code and the operator.
    remedies:
      - Find the first error in the CANN logs under ~/ascend/log, and check npu-smi info.
      - Use the CANN and torch_npu versions that your vllm-ascend release asks for.
    source: https://github.com/vllm-project/vllm-ascend/blob/main/docs/source/faqs.md
    examples:
      - 'RuntimeError: call aclnnMatmul failed, detail:EZ1001'

  - id: gaudi_call_failed
    title: A call to the Gaudi runtime failed
    pattern: 'RuntimeError: .{0,200}synStatus[= ]'
    keywords: ['synStatus']
    rank: general
    restart: unsure
    explanation: Gaudi's runtime could not compile or run a graph, or could not get the card.
    remedies:
      - Use the image of vLLM that is made for the host's Gaudi driver, and check the cards with hl-smi.
      - Start with --enforce-eager.
    source: https://github.com/HabanaAI/vllm-fork/issues/484
    examples:
      - 'RuntimeError: Graph compile failed. synStatus=synStatus 26 [Generic failure]. '

  - id: assembler_too_old
    title: Triton's assembler does not know this GPU
    pattern: 'ptxas fatal {0,4}: Value .{1,20} is not defined for option'
    keywords: ['ptxas fatal']
    rank: root
    restart: futile
    explanation: Triton brings a ptxas of its own, and that one is older than the card.
    remedies:
      - Set TRITON_PTXAS_PATH to the ptxas of a CUDA toolkit that supports the card.
    source: https://github.com/vllm-project/vllm/blob/main/docs/usage/troubleshooting.md
    examples:
      - 'ptxas fatal   : Value ''sm_121a'' is not defined for option ''gpu-name'''

  - id: compile_failed
    title: torch.compile or Triton failed on the model
    pattern: 'torch\._dynamo\.exc\.\w{1,40}: |torch\._inductor\.exc\.\w{1,40}: |triton\.compiler\.errors\.\w{1,40}: |^LLVM ERROR: |PassManager::run failed|operation not permitted when stream is capturing'
    keywords: ['torch._dynamo.exc.', 'torch._inductor.exc.', 'triton.compiler.errors.', 'LLVM ERROR: ',
      'PassManager::run failed', 'operation not permitted ']
    rank: general
    restart: futile
    explanation: >-
      The model could not be compiled or captured as a graph for this card, or the compile cache is
      stale.
    remedies:
      - Delete ~/.cache/vllm/torch_compile_cache.
      - Start with --enforce-eager.
    source: https://github.com/vllm-project/vllm/blob/main/docs/design/debug_vllm_compile.md
    examples:
      - 'torch._dynamo.exc.BackendCompilerFailed: backend=''inductor'' raised:'

  # Symptoms: something stopped, and the line does not say why

  - id: collective_timeout
    title: A collective operation between cards timed out
    pattern: 'Watchdog caught collective operation timeout'
    keywords: ['Watchdog caught collecti']
    rank: symptom
    restart: helps
    fatal: true
    explanation: >-
      One rank never finished an NCCL, RCCL or HCCL operation, and PyTorch ended the process. The
      hang began one timeout before this line, often 10 to 30 minutes.
    remedies:
      - Read every rank's log from the time the hang began; the rank that reports no timeout is the first suspect.
      - Restart with --disable-custom-all-reduce, and add --enforce-eager if it happens again.
      - Check dmesg on each node for card and link errors, and set NCCL_DEBUG=INFO for the next run.
    source: https://github.com/vllm-project/vllm/issues/4653
    examples:
      - '[Rank 2] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=8812, OpType=ALLREDUCE, Timeout(ms)=600000) ran for 600071 milliseconds before timing out.'
      - '[Rank 5] Watchdog caught collective operation timeout: WorkHCCL(SeqNum=77, OpType=ALLGATHER, Timeout(ms)=1800000)'

  - id: hccl_timeout
    title: Ascend cards timed out waiting for each other
    pattern: 'hccl fftsplus task timeout|EI0002: |EI0006: |\(EI000[26]\)'
    keywords: ['hccl fftsplus task timeo', 'EI0002: ', 'EI0006: ', '(EI000']
    rank: symptom
    restart: unsure
    explanation: >-
      An HCCL rank waited too long for another to connect or to join an operation. The other rank
      is dead, stuck, slow or unreachable.
    remedies:
      - Look for an earlier error on the other ranks, also in the CANN logs under ~/ascend/log.
      - If ranks are only slow, raise HCCL_CONNECT_TIMEOUT or HCCL_EXEC_TIMEOUT (in seconds) on every node.
      - Across nodes, check HCCL_IF_IP and HCCL_SOCKET_IFNAME, and test the links with hccn_tool.
    source: https://github.com/vllm-project/vllm-ascend/issues/486
    examples:
      - 'EI0006: [PID: 611] Getting socket times out.'
      - 'hccl fftsplus task timeout occurred during task execution, stream_id:3, task_id:204'

  - id: peer_connection_lost
    title: The connection to another rank was lost
    pattern: 'gloo/transport/tcp/\w{1,30}\.cc:\d{1,5}\] (?:Connection closed by peer|Read error|Timed out waiting)|ncclRemoteError: '
    keywords: ['gloo/transport/tcp/', 'ncclRemoteError: ']
    rank: symptom
    restart: helps
    explanation: >-
      Another process of this server exited or stopped answering. The reason is in that process's
      log, or in the network between the two.
    remedies:
      - Read the log of the rank at the address in the message, and run dmesg -T on its node.
      - Restart all ranks together.
      - If no rank failed first, check the network and GLOO_SOCKET_IFNAME.
    source: https://github.com/vllm-project/vllm/issues/45092
    examples:
      - 'RuntimeError: [/src/gloo/transport/tcp/pair.cc:547] Connection closed by peer [192.0.2.8]:41022'

  - id: sglang_step_timeout
    server: SGLang
    title: SGLang's own watchdog found a step that does not end
    pattern: '[Ww]atchdog timeout \(self\.watchdog_timeout='
    keywords: ['atchdog timeout (self.']
    rank: symptom
    restart: helps
    explanation: >-
      A batch made no progress for five minutes, by default. A rank was stuck in a kernel or a
      collective operation, or was still compiling.
    remedies:
      - The stacks that it printed just before show where each rank stood.
      - If it happens again, try --disable-custom-all-reduce, then --disable-cuda-graph.
      - Raise --watchdog-timeout only if steps really take that long.
    source: https://github.com/sgl-project/sglang/blob/main/python/sglang/srt/utils/watchdog.py
    examples:
      - 'Scheduler watchdog timeout (self.watchdog_timeout=300, self.soft=False)'

  - id: sglang_health_check_failed
    server: SGLang
    title: SGLang's health check got no token
    pattern: 'Health check failed\. Server couldn.t get a response from detokenizer'
    keywords: ['Health check failed. Ser']
    rank: symptom
    restart: helps
    explanation: The scheduler or the detokenizer is stuck, or is reading a very long prompt.
    remedies:
      - While it lasts, run py-spy dump --pid on the scheduler and on the detokenizer.
      - If long prompts set it off, lower --chunked-prefill-size.
    source: https://github.com/sgl-project/sglang/blob/main/python/sglang/srt/entrypoints/http_server.py
    examples:
      - 'Health check failed. Server couldn''t get a response from detokenizer for last 20 seconds.'

  - id: ollama_load_failed
    server: Ollama
    title: Ollama could not load a model
    pattern: '^msg="(?:Load|NewLlamaServer) failed"'
    keywords: ['msg="Load failed"', 'msg="NewLlamaServer fail']
    rank: symptom
    restart: futile
    last_word: degraded
    explanation: Ollama itself goes on, and answers requests for that model with an error.
    remedies:
      - If the error names memory, lower num_ctx or OLLAMA_NUM_PARALLEL, or use a smaller model.
      - Otherwise upgrade Ollama, and pull the model again.
    source: https://github.com/ollama/ollama/blob/main/server/sched.go
    examples:
      - 'msg="Load failed" model=/models/blobs/sha256-0a error="model requires more system memory"'

  - id: worker_rpc_timeout
    title: A worker did not finish a step in time
    pattern: 'RPC call to \w{1,60} timed out'
    keywords: ['RPC call to ']
    rank: symptom
    restart: helps
    fatal: true
    explanation: >-
      The engine waited for a worker, five minutes by default, and gave up. The worker was stuck
      in a kernel or a collective operation, or was still compiling.
    remedies:
      - Restart the server, and check the workers' logs and dmesg from the time the wait began.
      - If it happens again, try --disable-custom-all-reduce, then --enforce-eager, then no speculative decoding.
      - During the next hang, run py-spy dump --pid on each worker to see where it stands.
      - Raise VLLM_EXECUTE_MODEL_TIMEOUT_SECONDS only if steps really take that long.
    source: https://github.com/vllm-project/vllm/issues/46611
    examples:
      - 'TimeoutError: RPC call to execute_model timed out.'

  - id: engine_iteration_timeout
    title: An engine step timed out
    pattern: 'Engine iteration timed out'
    keywords: ['Engine iteration timed o']
    rank: symptom
    restart: helps
    fatal: true
    explanation: >-
      One step of the V0 engine ran past its limit, 60 seconds by default, and the engine stopped
      for good. With several cards, an all-reduce has usually hung.
    remedies:
      - Restart with --disable-custom-all-reduce.
      - If steps are merely slow, as with very long prompts, raise VLLM_ENGINE_ITERATION_TIMEOUT_S, for example to 180.
      - Across nodes, set NCCL_SOCKET_IFNAME and GLOO_SOCKET_IFNAME to the interface that connects them.
    source: https://github.com/vllm-project/vllm/issues/9839
    examples:
      - 'Engine iteration timed out. This should never happen!'

  - id: ray_channel_timeout
    title: A Ray worker did not return a step in time
    pattern: 'RayChannelTimeoutError: '
    keywords: ['RayChannelTimeoutError: ']
    rank: symptom
    restart: helps
    fatal: true
    explanation: >-
      The engine gave up waiting for a result from Ray's compiled graph. A worker is stuck, or a
      step took longer than Ray's limit.
    remedies:
      - Look for an earlier error in the workers' logs under /tmp/ray/session_latest/logs on each node.
      - If steps are merely slow, raise RAY_CGRAPH_get_timeout (in seconds) before starting Ray and vLLM.
      - On a single node, use --distributed-executor-backend mp.
    source: https://github.com/vllm-project/vllm/issues/19703
    examples:
      - 'ray.exceptions.RayChannelTimeoutError: System error: Timed out waiting for object available to read. ObjectID: 00ab12'

  - id: ray_actor_died
    title: A Ray worker died
    pattern: '^ray\.exceptions\.(?:ActorDiedError|RayActorError): |The actor died unexpectedly before finishing this task|RayWorkerProc rank=.{1,80} died unexpectedly'
    keywords: ['ray.exceptions.', 'The actor died unexpecte', 'RayWorkerProc rank=']
    rank: symptom
    restart: helps
    fatal: true
    explanation: >-
      Ray lost a worker process or its whole node. It may have been killed for memory, crashed in
      native code or been evicted.
    remedies:
      - Check with ray status that every node is still in the cluster.
      - On the worker's node, read /tmp/ray/session_latest/logs and look for an out-of-memory kill in dmesg -T.
      - Restart vLLM once the cluster is complete again.
    source: https://github.com/vllm-project/vllm/issues/19123
    examples:
      - 'ray.exceptions.RayActorError: The actor died unexpectedly before finishing this task.'
      - 'RayWorkerProc rank=[3] died unexpectedly, shutting down executor.'

  - id: worker_died
    title: A worker process died
    # V0 also logs a worker's exit code 0 or -15 during an orderly stop.
    pattern: 'Worker proc \S{1,60} died unexpectedly|Worker VllmWorkerProcess pid \d{1,9} died, exit code: (?!-15\b|0\b)-?\d'
    keywords: [' died unexpectedly', 'Worker VllmWorkerProcess']
    rank: symptom
    restart: helps
    fatal: true
    explanation: >-
      A worker exited and took the engine with it. Exit code -9 means that it was killed, most
      often for memory; -11 is a segmentation fault, -6 an abort and -7 often a full /dev/shm.
    remedies:
      - Run dmesg -T on the host and look for an out-of-memory kill or a GPU error at that time.
      - Check the container's memory limit and the size of /dev/shm.
      - Restart with PYTHONFAULTHANDLER=1, so that a crash in native code leaves a stack.
    source: https://github.com/vllm-project/vllm/issues/20657
    examples:
      - 'Worker proc VllmWorker-5 died unexpectedly (exit code: -11), shutting down executor.'
      - 'Worker VllmWorkerProcess pid 7741 died, exit code: -9'

  - id: engine_core_died
    title: The engine core process exited unexpectedly
    pattern: 'engine core exited unexpectedly|Engine core proc(?:ess)? \S{1,60} died unexpectedly'
    keywords: ['engine core exited unexp', ' died unexpectedly']
    rank: symptom
    restart: helps
    fatal: true
    explanation: >-
      The process that schedules requests is gone. If it left no traceback, it was killed from
      outside, most often for memory, or it crashed in native code.
    remedies:
      - Run dmesg -T on the host, or kubectl describe pod, and look for an out-of-memory kill.
      - Check whether a person or a supervisor stopped the process at that time.
      - Restart with PYTHONFAULTHANDLER=1, so that a crash in native code leaves a stack.
    source: https://github.com/vllm-project/vllm/issues/27549
    examples:
      - '[shutdown] MPClient: engine core exited unexpectedly; starting cleanup'
      - 'Engine core proc EngineCore_DP3 died unexpectedly, shutting down client.'

  - id: extension_import_failed
    title: A compiled package does not match the installed PyTorch
    pattern: '^(?:ImportError|OSError): \S{1,300}: undefined symbol'
    keywords: [': undefined symbol']
    rank: symptom
    restart: futile
    startup: true
    last_word: dead
    explanation: >-
      A package such as flash-attn failed to load because its wheel does not match the installed
      PyTorch. vLLM carries on if it can do without that package.
    remedies:
      - Reinstall the package in the message's path, in a build for the installed PyTorch.
      - Uninstall it if the model does not need it.
    source: https://github.com/vllm-project/vllm/issues/3528
    examples:
      - 'ImportError: /srv/venv/lib/python3.12/site-packages/flash_attn_2_cuda.so: undefined symbol: _ZN3c104cuda9SetDeviceEi'

  - id: kv_transfer_stalled
    title: KV blocks expired before the decode server fetched them
    pattern: '^Releasing expired KV blocks for request|^Request \S{1,200} timed out after \d{1,9} seconds without being sent'
    keywords: ['Releasing expired KV blo', ' seconds without being s']
    rank: symptom
    restart: unsure
    explanation: >-
      The prefill server held a request's KV blocks and nobody collected them. A few such lines
      come from cancelled requests; a run of them means that transfers have stalled.
    remedies:
      - Check that the decode server is alive and that the router sends it each request after prefill.
      - Look for transfer errors and a long queue in the decode server's log.
      - If decode is merely slow, raise kv_lease_duration in kv_connector_extra_config (NIXL) or VLLM_MOONCAKE_ABORT_REQUEST_TIMEOUT.
    source: https://github.com/vllm-project/vllm/issues/25562
    examples:
      - 'Releasing expired KV blocks for request cmpl-41d7 which were retrieved by 0 remote worker(s) before lease expired.'
      - 'Request cmpl-41d7 timed out after 480 seconds without being sent.'

  - id: worker_not_answering
    title: The engine has been waiting for a worker
    pattern: 'No available shared memory broadcast block found'
    keywords: ['No available shared memo']
    rank: symptom
    restart: helps
    explanation: >-
      A worker has not answered for a minute. That is normal while kernels compile at start-up;
      repeated on a ready server that produces no tokens, it means a hang. It does not mean that
      /dev/shm is full.
    remedies:
      - If the server is still starting and the workers are busy compiling, wait.
      - Otherwise run py-spy dump --pid on each worker to see where it stands, then restart.
      - If it happens again with several cards, try --disable-custom-all-reduce, then NCCL_P2P_DISABLE=1.
    source: https://github.com/vllm-project/vllm/issues/46611
    examples:
      - 'No available shared memory broadcast block found in 60 seconds.'

  - id: model_code_not_importable
    title: vLLM could not import the model's code
    pattern: 'Model architectures \[.{1,200}\] failed to be inspected'
    keywords: ['failed to be inspected']
    rank: symptom
    restart: futile
    fatal: true
    startup: true
    explanation: >-
      vLLM imports the model's class in a process of its own, and that failed. A package is missing
      or does not fit.
    remedies:
      - Read the traceback after "Error in inspecting model architecture", and mend the package that it names.
    source: https://github.com/vllm-project/vllm/blob/main/docs/usage/troubleshooting.md
    examples:
      - "ValueError: Model architectures ['AcmeForCausalLM'] failed to be inspected."

  - id: process_aborted
    title: A process aborted
    pattern: 'Fatal Python error: Aborted|Aborted {1,24}\(core dumped\)|Fatal Python error: Bus error|Bus error {1,24}\(core dumped\)|SIGABRT received at time=|^double free or corruption|^free\(\): invalid '
    keywords: ['Fatal Python error: Abor', '(core dumped)', 'Fatal Python error: Bus ', 'SIGABRT received at time',
      'double free or corruptio', 'free(): invalid ']
    rank: symptom
    restart: helps
    fatal: true
    explanation: >-
      Native code ended the process. A bus error usually means that /dev/shm is full, or that a
      mapped file went away.
    remedies:
      - Read the lines just before it, and dmesg -T on the host.
      - Check the size of /dev/shm.
    source: https://github.com/vllm-project/vllm/issues/878
    examples:
      - 'Fatal Python error: Aborted'

  - id: process_killed
    title: The server was killed
    pattern: '^Killed(?:$|  | vllm| python)|: line \d{1,6}: {1,9}\d{1,9} Killed'
    keywords: ['Killed', ': line ']
    rank: symptom
    restart: unsure
    fatal: true
    explanation: >-
      It got SIGKILL, most often from the kernel for lack of memory.
    remedies:
      - Look for an out-of-memory kill in dmesg -T or kubectl describe pod, and raise the memory limit.
    source: https://github.com/vllm-project/vllm/issues/2669
    examples:
      - 'Killed'

  - id: engine_thread_died
    title: A thread of the engine died
    pattern: '^Exception in thread .{1,40}\(process_(?:in|out)put_sockets?\)'
    keywords: ['Exception in thread ']
    rank: symptom
    restart: helps
    fatal: true
    explanation: >-
      The engine no longer takes in requests or hands out results, though its process lives and
      /health stays 200.
    remedies:
      - Report the traceback that follows to vLLM.
    source: https://github.com/vllm-project/vllm/issues/31404
    examples:
      - 'Exception in thread Thread-2 (process_output_sockets):'

  - id: engine_start_timed_out
    title: The engines did not come up in time
    pattern: 'Timed out waiting for engine core processes to start|Timed out waiting for engines to send initial message|Did not receive response from front-end process within'
    keywords: ['Timed out waiting for en', 'Did not receive response']
    rank: symptom
    restart: unsure
    fatal: true
    startup: true
    explanation: >-
      A rank loaded too slowly, or the nodes never found each other.
    remedies:
      - Raise VLLM_ENGINE_READY_TIMEOUT_S if the weights load slowly.
      - Across nodes, check --data-parallel-address and its port, and that every node started.
    source: https://github.com/vllm-project/vllm/blob/main/vllm/v1/engine/core_client.py
    examples:
      - 'TimeoutError: Timed out waiting for engine core processes to start.'

  - id: waiting_for_ray
    title: It waits for GPUs that the Ray cluster does not have free
    pattern: 'Waiting for creating a placement group of specs'
    keywords: ['Waiting for creating a p']
    rank: symptom
    restart: futile
    startup: true
    explanation: >-
      Ray cannot reserve the cards: a node has not joined, another job holds them, or Ray knows this
      node by another address.
    remedies:
      - Compare the free cards in ray status with the parallel sizes.
      - Set VLLM_HOST_IP on each node to the address that ray list nodes shows.
    source: https://github.com/vllm-project/vllm/blob/main/vllm/v1/executor/ray_utils.py
    examples:
      - 'Waiting for creating a placement group of specs for 70 seconds.'

  - id: start_cut_short
    title: It was stopped before it had finished loading
    pattern: '^KeyboardInterrupt: terminated'
    keywords: ['KeyboardInterrupt: termi']
    rank: symptom
    restart: futile
    startup: true
    explanation: >-
      Something ended the server while it loaded. Most often that is a liveness probe which does not
      wait for the load, or the kernel's out-of-memory killer.
    remedies:
      - Give the pod a startup probe that allows for the whole download and load.
      - Read the pod's events and last state with kubectl describe.
    source: https://github.com/vllm-project/vllm/issues/15997
