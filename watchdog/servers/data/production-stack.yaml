# Its page has vllm:num_requests_running too, but no counter of tokens.
title: the router
kind: gateway
page_sign: "vllm:current_qps"
presence: /version
