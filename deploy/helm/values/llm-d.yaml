# For the model servers of llm-d's recipes. A decode pod's port 8000 is a proxy, and `modelserver` is vLLM itself.
discovery:
  selector: llm-d.ai/role
