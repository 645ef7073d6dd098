# Advice for an error that causes.yaml does not have. In each table the first row whose pattern matches is used.

# Searched in each frame of a traceback. Any match shows that the server was starting.
starts:
  - pattern: 'arg_utils\.py|server_args\.py|/model_loader/|, in (?:load_model|profile_run|capture_model|compile_or_warm_up_model|_initialize_kv_caches|init_device|_init_executor|build_async_engine_client\w*|init_app_state|launch_core_engines|_launch_subprocesses)$'

# Searched in the frames and in the message.
phases:
  - when: while it downloaded the model
    pattern: '/(?:huggingface_hub|modelscope|urllib3|botocore|runai_model_streamer)/|pull model|download'
    advice: Check the model's name, the token and the way to the hub; or download it first and give its folder.
  - when: while it compiled kernels
    pattern: '/_(?:inductor|dynamo)/|/jit/|cpp_extension|/triton/(?:compiler|runtime|backends)/|/compilation/'
    advice: >-
      Check that the compilers and the CUDA toolkit are installed and match PyTorch, and clear the compile caches.
      Starting without compilation or CUDA graphs shows whether that is all that is wrong.
  - when: while it warmed up
    pattern: ', in (?:profile_run|_dummy_run|capture\w*|\w*warm_?up\w*|\w*initialize_kv_cache\w*|determine_available_memory|init_memory_pool)$|create context'
    advice: The first run of the model failed. Try a shorter context and a smaller batch, and leave out optional features.
  - when: while it loaded the weights
    pattern: '/model_loader/|, in (?:load_model|load_weights|\w*weight_loader\w*)$|(?:load|loading) model'
    advice: Check that the model's files are whole, and that this version of {server} supports that model.
  - when: while it read its arguments
    pattern: 'arg_utils\.py|argparse|server_args\.py|/config(?:s?/|\.py)|transformers_utils/|validation error|: error: '
    advice: Correct the command line or the model's config.json, as the message says.

# Searched in the error's message. `restart` is for a kind on which the phase has no bearing.
# `of_the_host` marks one that no other version would mend.
# A key named after a server holds advice in place of the general one.
kinds:
  - title: Memory ran out
    pattern: '(?i)out of memory|failed to allocate|unable to allocate|cannot allocate|bad_alloc|MemoryError|not enough memory|more system memory|insufficient memory'
    advice: Lower --max-model-len, --max-num-seqs or --gpu-memory-utilization, and look for other users of the GPU.
    SGLang: >-
      Lower --max-running-requests or --chunked-prefill-size. If the GPU itself is full, lower --mem-fraction-static;
      if only the KV pool is, raise it.
    llama.cpp: Lower the context (-c), the batch (-ub) or the layers on the GPU (-ngl), or use a smaller quantisation.
    Ollama: Lower num_ctx or OLLAMA_NUM_PARALLEL, unload other models, or use a smaller model.
  - title: A permission is missing
    of_the_host: true
    pattern: 'PermissionError|(?i:permission denied|read-only file system)'
    restart: futile
    advice: Let the server's user write or read that path, or mount a volume there and point HOME and the caches to it.
  - title: Its port is taken
    of_the_host: true
    pattern: '(?i)address already in use|EADDRINUSE'
    restart: unsure
    advice: Stop whatever listens on that port, or choose another.
  - title: A package cannot be imported
    pattern: 'ImportError|ModuleNotFoundError|undefined symbol|PackageNotFoundError'
    restart: futile
    advice: Install the package that it names, in the version that {server} requires; pip check lists conflicts.
  - title: The network failed
    pattern: '(?i)ConnectionError|Connection(?: )?(?:refused|reset|closed)|gaierror|name resolution|no such host|SSL|ProxyError|timed? ?out|unreachable|Dist(?:Network|Store)Error|HTTPError|HTTPStatusError'
    restart: unsure
    advice: From the server's own host or pod, check the address that it tried to reach, with its DNS, proxy and credentials.
  - title: A file or program is missing
    of_the_host: true
    pattern: '(?i)FileNotFoundError|No such file|: not found|not a directory|does(?: not|n.t) exist'
    restart: futile
    advice: >-
      Check that path from inside the container. For a program, install it or correct the variable that leads to it,
      such as PATH or CUDA_HOME.
  - title: A file of the model could not be read
    pattern: '(?i)error loading model|failed to load model|unable to load model|invalid magic|unknown model|JSONDecodeError|not a valid JSON'
    restart: futile
    advice: Download the model's files again. If they are whole, this version of {server} is too old for them.
  - title: Two packages do not fit each other
    pattern: "AttributeError: (?!'NoneType')|unexpected keyword argument|required positional argument|takes \\d+ positional"
    restart: futile
    advice: >-
      {package} met a version of another package, or a model's code, that it was not written for. See what was upgraded
      last, and pin it to a version from the time of this {server}.
  - title: An assertion failed
    pattern: 'AssertionError|GGML_ASSERT|Check failed|Assertion .{1,300} failed'
    advice: >-
      {server} met a case that it does not expect. If the message names a limit, stay within it; else it is a bug, so try
      another version.
  - title: It refused a setting
    pattern: 'ValueError|Value error|ValidationError|NotImplementedError|ArgumentError|: error: |(?i:not supported|unsupported|invalid)'
    only_at_start: true
    advice: Change that setting, or leave it out. If it is the model's own, this version of {server} may not support it.
  - title: A signal ended it
    pattern: 'SIG(?:SEGV|ABRT|ILL|BUS)|Segmentation fault|^Aborted|signal: '
    advice: Look at the lines just before it, and at dmesg on the host for a GPU error.

# Searched in the last line of a start that goes no further.
steps:
  - what: connecting its GPUs
    pattern: '(?i)nccl|custom.?all.?reduce|P2P|Init torch distributed|world_size='
    advice: >-
      If it stays here, the first collective hangs. Try NCCL_P2P_DISABLE=1; across hosts, set NCCL_SOCKET_IFNAME and
      GLOO_SOCKET_IFNAME, and check that every node has started.
  - what: waiting for a lock file
    pattern: '(?i)baton|acquire.{0,20}lock|\.lock\b'
    advice: Another process may be compiling or downloading. If none is, an earlier run left that lock behind; delete it.
  - what: waiting for its other processes
    pattern: '(?i)waiting for|placement group'
    advice: Read the logs of its other ranks and nodes; one has not started, or cannot reach this one.
  - what: downloading or loading the weights
    pattern: '(?i)download|weights|load(?:ing)? model|checkpoint|load_tensors'
    advice: If it stays here, check the way to the hub, the speed of the volume, and stale locks in the download cache.
  - what: compiling
    pattern: '(?i)compil|dynamo|graph|JIT|warm.?up|autotun'
    advice: A first compile can take many minutes. If no compiler uses CPU, clear the compile caches and their lock files.
