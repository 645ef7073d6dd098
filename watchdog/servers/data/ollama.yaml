title: Ollama
kind: openai
greeting: Ollama is running
reader: loaded
leave_idle: 330  # it unloads a model after 5 min
