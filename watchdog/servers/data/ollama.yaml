title: Ollama
signs: {/: ^Ollama is running}
page: ""
reader: loaded
# It reloads a model for any request whose options differ from those it was loaded with, and /api/ps does not list them.
passive: a request can make Ollama reload a model, and keeps it in memory
without_metrics: ""
