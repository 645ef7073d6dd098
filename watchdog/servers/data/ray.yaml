# Ray Serve exports vLLM's series in batches, on each node's metrics port. Its ingress has none of vLLM's other routes.
title: vLLM
kind: vllm
owners: []
prefixes: [ray_vllm_, "ray_vllm:"]
lag: 20
