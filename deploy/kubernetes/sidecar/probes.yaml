# vLLM's probes follow the watchdog's verdict. An httpGet cannot do that, since it would fail with a dead sidecar.
- op: add
  path: /spec/template/spec/containers/0/livenessProbe
  value:
    exec:
      command:
        - python3
        - -ISc
        - &probe |
          import glob, http.client, re, ssl, sys

          def get(port, path, timeout):
              for tls in (False, True):
                  try:
                      if tls:  # a certificate names no loopback address
                          unchecked = ssl._create_unverified_context()
                          server = http.client.HTTPSConnection("127.0.0.1", port, timeout=timeout, context=unchecked)
                      else:
                          server = http.client.HTTPConnection("127.0.0.1", port, timeout=timeout)
                      server.request("GET", path)
                      reply = server.getresponse()
                      return reply.status, reply.read()
                  except Exception:
                      pass
              return None, b""

          def vllms_port():
              for path in glob.glob("/proc/[0-9]*/cmdline"):
                  try:
                      return int(re.search(rb"--port\W(\d+)", open(path, "rb").read())[1])
                  except Exception:
                      pass
              return 8000

          route = sys.argv[1]
          status, verdict = get(9188, route, 3)
          if route == "/live":  # only a clear verdict kills
              sys.exit(status == 503)
          if status not in (200, 503) or re.search(b"loading|never_started|unreachable", verdict):
              status, _ = get(vllms_port(), "/health", 6)  # the watchdog is absent, or cannot reach vLLM
          sys.exit(status != 200)
        - /live
    initialDelaySeconds: 15
    periodSeconds: 10
    timeoutSeconds: 20
    failureThreshold: 3
    terminationGracePeriodSeconds: 30
- op: add
  path: /spec/template/spec/containers/0/readinessProbe
  value:
    exec:
      command: [python3, -ISc, *probe, /ready]
    periodSeconds: 5
    timeoutSeconds: 20
    failureThreshold: 2
