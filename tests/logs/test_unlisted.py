"""Errors that no entry lists, from vLLM and from the other servers. Each log is made up, in a real one's shape."""

import pytest

from tests.logs import samples as s
from vllm_watchdog.logs import Catalogue
from vllm_watchdog.logs.flags import reworded

SERVING = s.start(0) + s.READY + s.stats(10, 50, 2)
SGLANG = "[2025-05-06 08:00:00] server_args=ServerArgs(model_path='/m', tp_size=2, max_total_tokens=None)\n"
SGLANG_SERVING = SGLANG + s.READY + "[2025-05-06 08:01:00 TP0] Decode batch. #running-req: 1, #token: 9\n"
LLAMA_SERVING = "main: server is listening on http://127.0.0.1:8080\n       eval time =  20.0 ms /  4 tokens\n"


def traceback(*frames, error, code="step()", opening=""):
    """Each frame is `path:function`."""
    places = [frame.split(":") for frame in frames]
    lines = [f'  File "/srv/site-packages/{path}", line 7, in {function}\n    {code}\n' for path, function in places]
    return f"{opening}Traceback (most recent call last):\n{''.join(lines)}{error}\n"


def sglang_crash(*frames, error, **more):
    return traceback(*frames, error=error, opening="[2025-05-06 08:01:05 TP0] Scheduler hit an exception: ", **more)


def ollama(second, level, text):
    return f"time=2025-05-06T08:00:{second:02}.100+02:00 level={level} source=sched.go:70 msg={text}\n"


def gin(status):
    return f'[GIN] 2025/05/06 - 08:00:09 | {status} |  1.2s |  127.0.0.1 | POST     "/api/chat"\n'


OLLAMA = ollama(0, "INFO", '"Listening on 127.0.0.1:11434 (version 0.30.1)"')
LOOP = "sglang/srt/managers/scheduler.py:event_loop_overlap"


@pytest.mark.parametrize(
    ("ending", "root"),
    [
        ("/b/ggml/src/ggml-alloc.c:90: the graph has too many nodes\nAborted (core dumped)", "too many nodes"),
        ("D:\\b\\src\\llama-kv-cache.cpp:12: shifting is not possible", "shifting"),
        ("SYCL error: gemm gave -9\nD:\\b\\ggml-sycl\\common.hpp:107: SYCL error", "gemm gave"),
        ("libc++abi: terminating due to uncaught exception of type std::out_of_range: map", "out_of_range"),
        ("Illegal instruction", "Illegal instruction"),
        ("[1]    4410 illegal hardware instruction  llama-server", "illegal hardware"),
        ("make: *** [Makefile:3: serve] Segmentation fault", "Segmentation fault"),
        ("/b/ggml-cuda.cu:70: ROCm error\nROCm error: out of sorts", "out of sorts"),
    ],
)
def test_an_abort_is_a_death_in_any_words(ending, root):
    report = s.read(LLAMA_SERVING + ending)
    assert report.state == "dead"
    assert root in report.cause.quote


def test_a_compilers_warning_about_ggml_is_no_abort():
    assert s.read("ggml/src/ggml.c:12: warning: unused\n" + LLAMA_SERVING).state == "healthy"


@pytest.mark.parametrize("function", ["run_busy_loop", "run_engine_loop"])
def test_an_exception_that_left_the_engines_loop_is_a_death_even_in_a_requests_traceback(function):
    log = traceback("starlette/routing.py:app", f"vllm/engine/loop.py:{function}", error="TimeoutError")
    assert s.read(SERVING + log + s.stats(15, 1, 1)).state == "dead"


def test_a_log_that_ends_inside_the_engines_traceback_is_not_healthy():
    log = traceback("vllm/v1/worker/gpu_model_runner.py:execute", error="", code="assert rows > 0")
    report = s.read(SERVING + log.rstrip())
    assert report.state == "dead"
    assert "assert rows > 0" in report.cause.quote


def test_failed_answers_count_without_access_lines_unless_it_also_worked():
    log = "ERROR:    Exception in ASGI application\n" + traceback("starlette/routing.py:app", error="KeyError: 'x'")
    assert s.read(log).reason == "erroring"
    assert s.read(SERVING + log).state == "healthy"


def test_a_bare_assertion_is_quoted_with_its_source_and_its_place():
    frame = "sglang/srt/mem_cache/pool.py:free_pages"
    report = s.read(SGLANG_SERVING + sglang_crash(LOOP, frame, error="AssertionError", code="assert pages > 0"))
    assert report.cause.quote == "AssertionError (at pool.py:7: assert pages > 0)"
    assert "pool.py:7, in free_pages (sglang)" in report.cause.explanation
    assert not report.remedies


def test_a_progress_bar_is_not_quoted():
    bar = "Capturing batches:  30%|███    | 7/23 [00:08<01:20,  3.82s/it]"
    assert s.read(SGLANG + bar + s.OOM).cause.quote == s.OOM


def test_a_failed_warm_up_outranks_the_kill_that_follows():
    opening = "[2025-05-06 08:02:00] Initialization failed. warmup error: "
    error = "AssertionError: res=<Response [502]>"
    report = s.read(SGLANG + s.READY + traceback("sglang/srt/server.py:warm", error=error, opening=opening) + "Killed")
    assert (report.reason, report.cause.quote) == ("startup_failed", error)
    assert "proxy" in " ".join(report.remedies)


@pytest.mark.parametrize("error", ["RuntimeError: odd", "RuntimeError: an illegal memory access was encountered"])
def test_a_restart_is_not_promised_to_mend_a_start(error):
    report = s.read(sglang_crash("sglang/srt/managers/scheduler.py:__init__", error=error))
    assert report.reason == "startup_failed"
    assert "brings it back" not in " ".join(report.remedies)


@pytest.mark.parametrize(
    ("error", "advice"),
    [
        ('RuntimeError: Uploads require "acme" to be installed.', "Install the package"),
        ("ValueError: Unsupported architectures: AcmeForCausalLM.", "Upgrade vLLM"),
        ('RuntimeError: tensor_allocate status=4 "Allocation Failure"', "Lower --max-model-len"),
        ("UnicodeDecodeError: 'utf-8' codec can't decode byte 0xf8: invalid start byte", "Download the model's files"),
        ("TypeError: load() got an unexpected keyword argument 'rank'", "vllm met a version"),
        ("AssertionError: Acme does not support pooling", "Leave out the feature"),
    ],
)
def test_a_telling_kind_comes_before_the_place(error, advice):
    frames = ("vllm/model_executor/model_loader/base.py:load_model", "torch/_ops.py:__call__")
    report = s.read(s.start(0) + s.line(5, "EngineCore failed to start.", "ERROR") + traceback(*frames, error=error))
    assert advice in report.remedies[1]


@pytest.mark.parametrize("name", ["self.max_total_tokens=9", "/cpp/grammar_parser.cc:7", "rule_parser.cc"])
def test_an_attribute_or_a_file_is_not_taken_for_a_flag(name):
    report = s.read(SGLANG_SERVING + sglang_crash(LOOP, error=f"ValueError: it broke at {name}"))
    assert "The message names" not in " ".join(report.remedies)


def test_llama_cpp_gets_no_advice_about_python():
    remedies = " ".join(s.read(LLAMA_SERVING + "Segmentation fault (core dumped)").remedies)
    assert "py" not in remedies.lower()


def test_a_folder_named_ollama_does_not_make_the_server_ollama():
    assert (
        "--max-model-len"
        in s.read("$ vllm serve /ollama/acme\n" + s.uncaught("OSError: cannot allocate 3 GiB")).remedies[-1]
    )


def test_sglang_gets_the_catalogues_remedies_with_its_own_flags():
    remedies = " ".join(s.read(SGLANG_SERVING + sglang_crash(LOOP, error=s.OOM)).remedies)
    assert "--mem-fraction-static" in remedies
    assert "--gpu-memory-utilization" not in remedies


@pytest.mark.parametrize("server", ["SGLang", "llama.cpp", "Ollama"])
def test_no_remedy_gives_another_server_what_only_vllm_has(server):
    for entry in Catalogue.load().by_id.values():
        said = " ".join(reworded(remedy, server) for remedy in entry.remedies).lower()
        assert "vllm" not in said and "--enforce-eager" not in said, entry.id


@pytest.mark.parametrize("runner", ["llama runner", "llama-server"])
def test_ollamas_runner_dies_and_comes_back(runner):
    died = OLLAMA + gin(200) + ollama(5, "ERROR", f'"{runner} terminated" error="exit status 2"')
    assert (s.read(died).state, s.read(died).recovered) == ("dead", False)
    assert s.read(died + ollama(40, "INFO", f'"{runner} started in 2.10 seconds"') + gin(200)).recovered


def test_ollama_cannot_load_a_model():
    failed = ollama(5, "INFO", '"Load failed" model=/m error="model requires more system memory"')
    report = s.read(OLLAMA + failed + gin(500))
    assert report.state == "degraded"
    assert "num_ctx" in " ".join(report.remedies)


def test_ollamas_warnings_are_no_fault():
    warning = ollama(20, "WARN", '"old GPU" error="probe: failed to open the library"')
    assert s.read(OLLAMA + gin(200) + warning).state == "healthy"


def test_tritons_own_line_outranks_only_tritons_exception():
    line = "/srv/sglang/srt/layers/kernels.py:60:4: error: this card cannot convert to f16\n"
    in_triton = sglang_crash(LOOP, "triton/compiler.py:make", error="RuntimeError: PassManager::run failed")
    assert "cannot convert" in s.read(SGLANG_SERVING + line + in_triton).cause.quote
    assert s.read(SGLANG_SERVING + line + sglang_crash(LOOP, error=s.OOM)).cause.quote == s.OOM


@pytest.mark.parametrize(
    ("frame", "code", "error", "advice"),
    [
        ("vllm/models/acme.py:__init__", "assert heads % tp_size == 0", "AssertionError", "tensor-parallel size"),
        ("aiohttp/helpers.py:__exit__", "raise TimeoutError", "TimeoutError", "DNS, proxy"),
    ],
)
def test_a_bare_error_gets_its_kind_from_its_frame(frame, code, error, advice):
    log = s.line(5, "EngineCore failed to start.", "ERROR") + traceback(frame, error=error, code=code)
    assert advice in s.read(log).remedies[1]


def test_a_traceback_that_an_error_quotes_is_the_inner_one():
    outer = traceback("vllm/model_executor/registry.py:inspect", error="RuntimeError: Error raised in subprocess:")
    inner = traceback("acme/kernels.py:load", error="LookupError: no kernel is called wobble")
    assert s.read(s.start(0) + outer + inner).cause.quote.startswith("LookupError: no kernel")


def test_an_echo_alone_sends_the_reader_to_the_lines_before():
    report = s.read(s.start(0) + s.uncaught("RuntimeError: Engine core initialization failed. See root cause above."))
    assert "not in this log" in report.remedies[0]


def test_a_request_that_llama_cpp_refuses_is_no_fault():
    refusal = "srv    send_error: task id = 3, error: request (9000 tokens) exceeds the available context size\n"
    assert s.read(LLAMA_SERVING + refusal).state == "healthy"


def test_a_plugins_model_code_is_the_engines():
    assert s.read(SERVING + traceback("vllm_ascend/models/acme.py:forward", error="OSError: odd")).state == "dead"


def test_ollamas_error_is_read_behind_a_prefix_of_an_unknown_kind():
    report = s.read("<app> " + ollama(5, "ERROR", '"it broke"'))
    assert report.cause.id == "unknown"
