# Any image with python3 3.11 or later and its venv module.
ARG BASE=python:3.12-slim

FROM ${BASE} AS build
# For example: --build-arg EXTRAS='[apprise]'
ARG EXTRAS=""
COPY . /src
RUN python3 -m venv /opt/vllm-watchdog \
 && /opt/vllm-watchdog/bin/pip install --no-cache-dir --constraint /src/constraints.txt "/src${EXTRAS}" \
 && /opt/vllm-watchdog/bin/pip uninstall --yes pip setuptools

FROM ${BASE}
COPY --from=build /opt/vllm-watchdog /opt/vllm-watchdog
COPY deploy/healthcheck.py /opt/healthcheck.py
# A volume mounted here takes this owner.
RUN install -d -o 65532 -g 65532 /var/lib/vllm-watchdog
ENV PATH=/opt/vllm-watchdog/bin:/usr/local/bin:/usr/bin:/bin \
    PYTHONDONTWRITEBYTECODE=1 \
    PYTHONUNBUFFERED=1 \
    VLLM_WATCHDOG_LISTEN=0.0.0.0:9188 \
    XDG_STATE_HOME=/var/lib
VOLUME /var/lib/vllm-watchdog
USER 65532:65532
EXPOSE 9188
# The watchdog's own health, not an engine's.
HEALTHCHECK --interval=30s --timeout=10s --start-period=15s CMD ["python3", "-I", "-S", "/opt/healthcheck.py"]
ENTRYPOINT ["vllm-watchdog"]
CMD ["run"]
