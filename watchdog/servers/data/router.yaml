# sglang-router, and vllm-router, which began as a copy of it.
title: the router
kind: gateway
owners: [local]
signs: {/readiness: healthy.workers}
poses_as_engine: true
presence: /liveness
destinations: /workers
