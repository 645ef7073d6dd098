# Its /health sends a request to every model, which may cost money, so it is never asked.
title: LiteLLM
kind: gateway
signs: {/: LiteLLM, /health/liveliness: I'm alive}
presence: /health/liveliness
