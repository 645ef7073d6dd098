# NIM 1.x exports vLLM's older series without a prefix, and none of its other routes. From 2.0 it is plain vLLM.
title: NIM
kind: vllm
owners: []
prefixes: [""]
routes: []
health: ""
lag: 10
prefill: unseen
