# Messages that say where a server is in its life. causes.yaml says why it failed.
# Each pattern must match at the start of a message. The first kind that matches wins.

launch:  # a new server process
  - 'vLLM API server version'
  - 'vLLM server version'
  - 'non-default args: '
  - '[▄█▀ ]{1,60}█  version '
  - 'server_args=ServerArgs'  # SGLang
  - '(?:\S{1,20} I )?build(?:_info)?: b?\d{1,6}[ -]'  # llama.cpp
loading:  # also printed once for each data-parallel rank
  - 'Initializing (?:an|a V[01]) LLM engine'
start_step:  # shows that an excerpt without the first lines of a start is one
  - '(?i:captur(?:e|ing) (?:cuda.?graph|batches))'
  - 'Starting to load model '
  - 'Loading safetensors checkpoint shards'
  - 'Waiting for \d{1,4} local, \d{1,4} remote core engine proc'
ready:
  - 'Application startup complete'
  - 'Uvicorn running on '
  - '.{0,120}OpenAI server is ready'  # the Rust front end
  - '\w{1,20} API bind to: '
  - 'Processed prompts: '
  - '.{0,40}main: server is listening on '  # llama.cpp
  - 'The server is fired up and ready'  # SGLang
  - '.{0,80}msg="(?:Listening on |llama.(?:runner|server) started in )'  # Ollama
working:  # in place of vLLM's stats lines
  - 'Decode batch'  # SGLang
  - '(?:.{0,60}(?:\||print_timings:) +)?eval time = '  # llama.cpp
stop:  # a crash prints some of these too, but only after a fatal line
  - '\[shutdown\] API server: shutdown triggered'
  - '\[shutdown\] EngineCore: trigger received signal'
  - 'Shutting down FastAPI HTTP server'
  - 'Shutting down(?:$| Waiting for)'
  - 'KeyboardInterrupt\b'
  - 'SIGTERM received\. .{0,200}Draining requests'  # SGLang
asleep:
  - 'It took [\d.]{1,20} seconds to fall asleep'
paused:
  - 'setting pause state to PAUSED'
awake:
  - 'It took [\d.]{1,20} seconds to wake up(?! tags ..weights..\.?$)'  # it has no KV cache yet
  - 'setting pause state to UNPAUSED'
start_failed:
  - 'EngineCore failed to start'
  - 'WorkerProc failed to start'
  - '(?:Exception: )?WorkerProc initialization failed'
  - '(?:RuntimeError: )?Engine core initialization failed'
  - '(?:RuntimeError: )?Engine process failed to start'
  - 'Application startup failed'
  - '.{0,40}main: exiting due to '  # llama.cpp
  - 'Initialization failed\. warmup error'  # SGLang
  - 'Exception in thread .{1,40}\(_wait_and_warmup\)'  # SGLang
  - 'msg="error loading llama server"(?!.{0,200}context canceled)'  # Ollama, unless the client left
crashed:  # the error itself follows
  - 'EngineCore encountered a fatal error'
  - 'EngineCore hit an exception'
  - 'Engine background task failed'
  - 'terminate called '
  - '\w{1,40} hit an exception: '  # SGLang
dead:  # the error came before
  - '[\w.]{0,80}EngineDeadError\b'
  - 'AsyncLLM output_handler failed'
  - '\w{1,40} is already dead, terminating server process'
  - '\w{1,40} has failed, terminating server process'
  - '(?:SIGQUIT received|Received sigquit from a child)'  # SGLang
  - '.{0,120}llama.(?:runner|server) (?:process has )?terminated'  # Ollama
  - 'Subprocess .{1,80} crashed with exit code'  # SGLang
  - 'Got fatal signal from worker processes'
  - '(?:RuntimeError\W{1,3})?Engine process \(pid \d{1,9}\) died'
  - '(?:.{1,200}: line \d{1,6}: +\d{1,9} )?Killed(?:$|  | vllm| python)'  # from the shell
thread_died:  # the process lives on, and finishes the requests that it has
  - 'Exception in thread .{1,40}\(process_(?:in|out)put_sockets?\)'
was_crash:  # the shutdown before it was vLLM's own clean-up
  - 'RuntimeError: (?:Engine core process \S{1,60} died unexpectedly|Process \S{1,60} \(PID: \d{1,9}\) died with exit code)'
worker_failed:  # the engine may survive it
  - 'WorkerProc hit an exception'
  - 'Exception in worker \S{1,60} while processing method'
  - 'Error executing method '
answer_failed:  # a client got a server error, and its traceback follows
  - 'Exception in ASGI application'
  - 'Error in (?:chat )?completion stream generator'
request_failed:  # the traceback that follows is no fault of the server's
  - 'Error in preprocessing prompt inputs'
  - 'Exception in thread .{1,40}\(_report_usage_worker\)'
queue_full:  # a request was refused at a limit that the operator set
  - '.{0,200}The engine (?:is currently busy and cannot accept|has reached its prefill token backlog limit)'
  - '.{0,200}The request queue is full'  # SGLang
  - '.{0,200}maximum pending requests exceeded'  # Ollama
worker_awaited:
  - 'No available shared memory broadcast block found'
request_added:
  - 'Added request '
request_finished:
  - '(?:Finished|Aborted) request '
unknown_model:
  - '.{0,120}The model .{1,300} does not exist'

# A line is parsed only if it holds one of these, or a cause's keyword. The last are for errors, access and stats.
keywords: ['vLLM API server version', 'vLLM server version', 'non-default args: ', '█  version ', 'Initializing ',
  'Application startup comp', 'Uvicorn running on ', 'OpenAI server is ready',
  ' API bind to: ', 'Processed prompts: ',
  'main: server is listenin', '[shutdown] API server: s', '[shutdown] EngineCore: t', 'Shutting down FastAPI HT',
  'Shutting down', 'KeyboardInterrupt', ' seconds to fall asleep', 'setting pause state to P',
  ' seconds to wake up', 'setting pause state to U', 'EngineCore failed to sta', 'WorkerProc failed to sta',
  'WorkerProc initializatio', 'Engine core initializati', 'Engine process failed to', 'Application startup fail',
  'main: exiting due to ', 'EngineCore encountered a', 'EngineCore hit an except', 'Engine background task f',
  'terminate called ', 'EngineDeadError', 'AsyncLLM output_handler ', ' is already dead, termin',
  ' has failed, terminating', 'Got fatal signal from wo', 'Engine process (pid ', 'Killed', 'Exception in thread ',
  'RuntimeError: ', 'WorkerProc hit an except', ' while processing method', 'Error executing method ',
  'Exception in ASGI applic', 'completion stream genera', 'Error in preprocessing p', '(_report_usage_worker)',
  'No available shared memo', 'Added request ', ' request ', ' does not exist', 'Error', 'Exception', 'error: ',
  'what():', 'Traceback', '<module>', ' HTTP/', 'Avg prompt t', 'served_model_n', 'CRITICAL', 'FATAL',
  'panicked at', 'Check failed', 'Assertion ', 'server_args=', 'build: ', 'build_info: ', 'fired up and ready',
  'Listening on ', 'Decode batch', 'eval time = ', ' hit an exception', 'SIGQUIT', 'sigquit', 'llama runner ', '[GIN]', 'request: ',
  'GGML_ASSERT', 'Aborted', 'Segmentation', 'SIGSEGV', 'SIGABRT', 'SIGILL', 'SIGBUS', 'panic: ', ' error', 'level=ERROR',
  ': failed to ', 'above exception', 'Dumping scheduler', 'args: Namespace', 'llama-server ',
  'warmup error', 'SIGTERM received', ' crashed with exit', 'libc++abi', 'llegal instruction', 'hardware instruction',
  'segmentation', ' abort', '.cpp:', '.hpp:', '.cu:',
  'Captur', 'Starting to load model', 'Loading safetensors', 'core engine proc', 'distributed_init_method=',
  'currently busy', 'backlog limit', 'queue is full', 'maximum pending', '.cuh:', '.c:', '.m:', '.h:']
