# For the engines of vLLM's production-stack chart, as of its 0.1.12. Pods of its raySpec lack this label.
discovery:
  selector: app.kubernetes.io/component=serving-engine
  port: container-port
