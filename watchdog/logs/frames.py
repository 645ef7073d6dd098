"""What the frames of a Python traceback show. A frame is its `File "…", line N, in name` line, outermost first."""

import re
from collections.abc import Sequence

_REQUEST = re.compile(r"/(?:starlette|fastapi|uvicorn/protocols)/|serving\w*\.py")
_ENGINE = re.compile(
    r"""(?x)
      vllm\w*/(?:v1/)?(?:worker|model_executor|executor|engine|core|models|layers|distributed|config)\b
    | sglang/srt/(?:managers|model_executor|models|layers|distributed|mem_cache|speculative|configs?)\b
    """
)
_ENGINE_LOOP = re.compile(
    r", in (?:run_busy_loop|run_engine_loop|engine_step|event_loop_(?:normal|overlap|pp)\w*|forward_thread_func_?)$"
)
_START = re.compile(
    r"""(?x)
      arg_utils\.py | server_args\.py | /model_loader/
    | (?:vllm|sglang)\S*/(?:scheduler|tp_worker|model_runner|core|llm_engine)\.py",\ line\ \d+,\ in\ __init__$
    | ,\ in\ (?:
          build_async_engine_client\w* | init_app_state | launch_core_engines | _launch_subprocesses
        | _init_executor | init_device | init_model_parallel_group | load_model
        | profile_run | _initialize_kv_caches | init_memory_pool
        | capture_model | init_cuda_graphs | compile_or_warm_up_model | _wait_and_warmup
      )$
    """
)
# An installed package comes first, since the environment's own folder is often named vllm.
_PACKAGE = re.compile(r".*(?:(?:site|dist)-packages|/python)/(\w+)/|.*/(vllm\w*|sglang|transformers_modules)/")
# PyTorch only passes a call on here, so the fault is its caller's.
_DISPATCH = re.compile(r"/torch/(?:_ops|nn/modules/module|utils/_contextlib|_dynamo/eval_frame)\.py")
_PARTS = re.compile(r'(?P<file>[^/\\"“]{1,80})["”], line (?P<line>\d{1,7}), in (?P<function>\S{1,80})')


def in_a_request(frames: Sequence[str]) -> bool:
    return any(map(_REQUEST.search, frames))


def in_the_engine(frames: Sequence[str]) -> bool:
    return any(map(_ENGINE.search, frames))


def left_the_engine_loop(frames: Sequence[str]) -> bool:
    """Nothing starts that loop again, so the engine is dead even if its process lives."""
    return any(map(_ENGINE_LOOP.search, frames))


def in_a_start(frames: Sequence[str]) -> bool:
    return any(map(_START.search, frames))


def package_of(frames: Sequence[str]) -> str:
    for frame in reversed(frames):
        if not _DISPATCH.search(frame) and (found := _PACKAGE.match(frame)):
            return found[1] or found[2]
    return ""


def function_of(frames: Sequence[str]) -> str:
    """The innermost one's name."""
    found = _PARTS.search(frames[-1]) if frames else None
    return found["function"] if found else ""


def line_of(frames: Sequence[str]) -> str:
    """The innermost one's place, as in `scheduler.py:120`."""
    found = _PARTS.search(frames[-1]) if frames else None
    return f"{found['file']}:{found['line']}" if found else ""
