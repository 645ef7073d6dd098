# Advice for an error that causes.yaml does not have. In each table the first row whose pattern matches is used.
#
#   title          Words for the cause's title.
#   advice         What to try, only where the error's own words support it. {server} and {package} are filled in.
#   advice_for     Advice for one server, in place of the general one.
#   restart        helps, unsure or futile, where the phase has no bearing on that.
#   only_at_start  true if the row does not apply to a server that has served.

# Searched in the frames and in the message.
phases:
  - title: while it downloaded the model
    pattern: '/(?:huggingface_hub|modelscope|urllib3|botocore|runai_model_streamer)/|pull model|download'
  - title: while it compiled kernels
    pattern: '/_(?:inductor|dynamo)/|/jit/|cpp_extension|/triton/(?:compiler|runtime|backends)/|/compilation/(?!decorators|wrapper)'
  - title: while it warmed up
    pattern: ', in (?:profile_run|_dummy_run|capture\w*|\w*warm_?up\w*|\w*initialize_kv_cache\w*|determine_available_memory|init_memory_pool|init_cuda_graphs)$|create context'
  - title: while it loaded the weights
    pattern: '/model_loader/|, in (?:load_model|load_weights|\w*weight_loader\w*)$|(?:load|loading) model'
  - title: while it read its arguments
    pattern: 'arg_utils\.py|argparse|server_args\.py|/config(?:s?/|\.py)|transformers_utils/|validation error|: error: '

# Searched in the error's message, in the one that wraps it, in the source line of one that says little, and in
# the words "raised in PACKAGE".
kinds:
  - title: Memory ran out
    pattern: '(?i)out.?of.?(?:device.?|host.?)?memory|(?:failed to|unable to|cannot|could not) alloc|alloc\w* fail|bad_alloc|MemoryError|(?:not enough|insufficient|more system) memory|RESOURCE_EXHAUSTED'
    restart: unsure
    advice: Lower --max-model-len, --max-num-seqs or --gpu-memory-utilization, and look for other users of the GPU.
    advice_for:
      SGLang: >-
        Lower --max-running-requests or --chunked-prefill-size. If the GPU itself is full, lower --mem-fraction-static;
        if only the KV pool is, raise it.
      llama.cpp: Lower the context (-c), the batch (-ub) or the layers on the GPU (-ngl), or use a smaller quantisation.
      Ollama: Lower num_ctx or OLLAMA_NUM_PARALLEL, unload other models, or use a smaller model.
  - title: A permission is missing
    pattern: 'PermissionError|(?i:permission denied|read-only file system)'
    restart: futile
    advice: Let the server's user write or read that path, or mount a volume there and point HOME and the caches to it.
  - title: The port is taken
    pattern: '(?i)address already in use|EADDRINUSE'
    restart: unsure
    advice: Stop whatever listens on that port, or choose another.
  - title: A package cannot be imported
    pattern: 'ImportError|ModuleNotFoundError|undefined symbol|PackageNotFoundError|to be installed|is not installed|pip install'
    restart: futile
    advice: Install the package that it names, in the version that {server} requires; pip check lists conflicts.
  - title: The network failed
    pattern: '(?i)Connection ?(?:error|refused|reset|closed)|gaierror|name resolution|no such host|\bSSL|ProxyError|(?:connect|connection|read) timed out|unreachable|Dist(?:Network|Store)Error|HTTP(?:Status)?Error|requests\.exceptions|<Response \[50[24]|^raised in (?:aiohttp|httpx|httpcore|urllib3)$'
    restart: unsure
    advice: From the server's own host or pod, check the address that it tried to reach, with its DNS, proxy and credentials.
  - title: A file or program is missing
    pattern: '(?i)FileNotFoundError|No such file|: not found|not a directory|(?:path|file|directory)\b.{0,200}does(?: not|n.t) exist'
    restart: futile
    advice: >-
      Check that path from inside the container. For a program, install it or correct the variable that leads to it,
      such as PATH or CUDA_HOME.
  - title: The GPU or its driver reported an error
    pattern: '^(?:CUDA|ROCm|SYCL|MUSA|CANN) error|vk::|DeviceLost|command buffer \d+ failed'
  - title: This version does not know the model
    pattern: '(?i)(?:unsupported|unknown|unrecognized) (?:model|architecture|configuration class)|(?:architectures?|model type)\b.{0,200}not supported'
    restart: futile
    advice: Upgrade {server}, or serve a model from its list of supported ones.
  - title: A file of the model could not be read
    pattern: '(?i)error loading model|(?:failed|unable) to load model|invalid magic|(?:JSON|Unicode)DecodeError|not a valid JSON'
    only_at_start: true
    restart: futile
    advice: Download the model's files again. If they are whole, this version of {server} is too old for them.
  - title: Two packages do not fit each other
    pattern: "AttributeError: (?!'(?:NoneType|bytes|str|int|float|list|dict|tuple)')|NameError: |unexpected keyword argument|required positional argument|takes \\d+ positional|incompatible function arguments|values to unpack|is already used by"
    only_at_start: true
    restart: futile
    advice: >-
      {package} met a version of another package, or a model's code, that it was not written for. See what was upgraded
      last, and pin it to a version from the time of this {server}.
  - title: The model does not divide among the cards
    pattern: '(?:divisible by|%) ?[\w. ]{0,30}(?:tp_size|world_size|parallel.size)'
    restart: futile
    advice: Choose a tensor-parallel size that divides the number that it names, or split by pipeline instead.
  - title: The KV cache is full
    pattern: 'free space in the KV cache|failed to find a memory slot'
    restart: futile
    advice: Raise the length of the context, or serve fewer requests at once.
  - title: A tensor has the wrong shape
    pattern: '(?i)size of tensor|(?:shape|size) mismatch|shapes cannot be multiplied|is invalid for input of size'
    only_at_start: true
  - title: The server was asked for something that it does not support
    pattern: 'NotImplementedError|(?i:not (?:yet |currently )?(?:be )?(?:supported|implemented)|unsupported|(?:does not|doesn.t|only) support|incompatible with)'
    restart: futile
    advice: Leave out the feature or setting that it names. If it is the model's own, a newer {server} may support it.
  - title: An assertion failed
    pattern: 'AssertionError|GGML_ASSERT|Check failed|Assertion .{1,300} failed'
  - title: The server refused a setting
    pattern: 'ValueError|Value error|ValidationError|ArgumentError|: error: '
    only_at_start: true
  - title: The build does not fit this processor
    pattern: '(?i)illegal (?:hardware )?instruction|SIGILL'
    restart: futile
    advice: Use a build for this processor, or build it on this host.
  - title: A signal ended the process
    pattern: 'SIG(?:SEGV|ABRT|BUS)|[Ss]egmentation fault|^Aborted|signal: |Exception 0xc0'

# For an error that only tells of another's, when the log shows no other.
echo:
  - title: Another of its processes failed first
    advice: >-
      That error is not in this log, so read the lines before these, and the other ranks' logs. If there is none, the
      process was killed, most often for lack of memory on the host.

# Searched in the last line of a start that goes no further.
steps:
  - title: connecting its GPUs
    pattern: '(?i)nccl|custom.?all.?reduce|P2P|Init torch distributed|world_size='
    advice: >-
      If it stays here, the first collective hangs. Try NCCL_P2P_DISABLE=1; across hosts, set NCCL_SOCKET_IFNAME and
      GLOO_SOCKET_IFNAME, and check that every node has started.
  - title: waiting for a lock file
    pattern: '(?i)baton|acquire.{0,20}lock|\.lock\b'
    advice: Another process may be compiling or downloading. If none is, an earlier run left that lock behind; delete it.
  - title: waiting for its other processes
    pattern: '(?i)waiting for|placement group'
    advice: Read the logs of its other ranks and nodes; one has not started, or cannot reach this one.
  - title: downloading or loading the weights
    pattern: '(?i)download|weights|load(?:ing)? model|checkpoint|load_tensors'
    advice: If it stays here, check the way to the hub, the speed of the volume, and stale locks in the download cache.
  - title: capturing CUDA graphs
    pattern: '(?i)captur\w+ (?:cuda.?graph|batches)'
    advice: Capture takes seconds to minutes. If it stays here, --enforce-eager starts the server without it.
    advice_for:
      SGLang: Capture takes seconds to minutes. If it stays here, --disable-cuda-graph starts the server without it.
  - title: compiling
    pattern: '(?i)compil|dynamo|graph|JIT|warm.?up|autotun'
    advice: A first compile can take many minutes. If no compiler uses CPU, clear the compile caches and their lock files.
