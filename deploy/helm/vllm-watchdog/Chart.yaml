apiVersion: v2
name: vllm-watchdog
description: Watches a fleet of vLLM servers and pages when one hangs or dies.
type: application
version: 0.3.0
appVersion: "0.3.0"
kubeVersion: ">=1.25.0-0"
