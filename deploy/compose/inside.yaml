# Lets the watchdog see vLLM's processes and read their stacks. See docs/inside.md.
#   docker compose -f deploy/compose/compose.yaml -f deploy/compose/inside.yaml up --build
services:
  # Holds the namespaces that the two share, so that neither ends with the other.
  pod:
    build: ../..
    entrypoint: [sleep, infinity]
    init: true
    healthcheck: {disable: true}
    networks:
      default: {aliases: [vllm, watchdog]}
    ports: ["127.0.0.1:8000:8000", "127.0.0.1:9188:9188"]
    read_only: true
    cap_drop: [ALL]
    restart: unless-stopped

  vllm:
    pid: service:pod
    network_mode: service:pod
    ports: !reset []

  watchdog:
    pid: service:pod
    network_mode: service:pod
    ports: !reset []
    # vLLM's image runs as root, and Docker gives an added capability to no other user.
    user: "0"
    cap_add: [SYS_PTRACE]
    environment:
      VLLM_WATCHDOG_URL: http://127.0.0.1:8000
      VLLM_WATCHDOG_STATE_DIR: /state
    volumes: ["inside:/state"]

volumes:
  inside:
