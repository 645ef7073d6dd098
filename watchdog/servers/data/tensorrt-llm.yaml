# Reading its /metrics takes the records away from other readers, and its other page is flat until a request ends.
title: TensorRT-LLM
kind: openai
owners: [tensorrt_llm]
leave_idle: 0
health: in_doubt
extras: true
