"""A tree of processes with vLLM's titles, behind a port: stand_in.py --port N WORKERS. Worker 1 waits for a lock."""

import os
import socket
import subprocess
import sys
import threading


def start(title, *words):
    home = {"PYTHONHOME": sys.base_prefix}  # which Python otherwise finds by its first argument
    subprocess.Popen([title, __file__, *words], executable=os.path.realpath("/proc/self/exe"), env=os.environ | home)


def worker_busy_loop(stuck):
    lock = threading.Lock()
    lock.acquire()
    print("ready", flush=True)
    if stuck:
        lock.acquire()
    _process_input_queue()


def _process_input_queue():
    threading.Event().wait()


if sys.argv[1] == "--port":
    listener = socket.create_server(("127.0.0.1", int(sys.argv[2])))
    start("VLLM::EngineCore", "core", sys.argv[3])
elif sys.argv[1] == "core":
    for rank in range(int(sys.argv[2])):
        start(f"VLLM::Worker_TP{rank}", "worker", str(rank))
else:
    worker_busy_loop(sys.argv[2] == "1")
_process_input_queue()
