# For the pods of KServe's LLMInferenceService. vLLM's port is 8000, or 8001 in a decode pod, and is found from each pod.
# For an InferenceService on a vLLM runtime, use this in its place:
#   discovery: {selector: "serving.kserve.io/inferenceservice in (NAME), component=predictor", port: 8080}
discovery:
  selector: app.kubernetes.io/part-of=llminferenceservice,kserve.io/component=workload
