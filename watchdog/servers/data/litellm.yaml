# Its /health sends a request to every model, which may cost money, so it is never asked.
title: LiteLLM
kind: gateway
signs: {/: LiteLLM, /health/liveliness: I'm alive}
presence: /health/liveliness
destinations: /model/info
canary_body: {disable_fallbacks: true, cache: {no-cache: true, no-store: true}}
punishes_trials: true  # it cools the deployment down
