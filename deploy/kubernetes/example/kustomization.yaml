# `make manifest` builds ../vllm.yaml from this.
resources: [deployment.yaml]
components: [../sidecar]
sortOptions: {order: fifo}
