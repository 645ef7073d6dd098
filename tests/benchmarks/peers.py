"""Real Prometheus and blackbox_exporter."""

import contextlib
import json
import subprocess
from types import SimpleNamespace

from tests.backtest.history import write_openmetrics
from tests.real.programs import PARTS, eventually, free_port, get, post, program, running


@contextlib.contextmanager
def blackbox(folder, modules):
    port = free_port()
    (folder / "blackbox.yaml").write_text(json.dumps({"modules": modules}))
    flags = [f"--config.file={folder / 'blackbox.yaml'}", f"--web.listen-address=127.0.0.1:{port}"]
    with running([program("prometheus-blackbox-exporter"), *flags], folder / "blackbox.log") as process:
        eventually(lambda: get(f"http://127.0.0.1:{port}/").is_success, 30, "blackbox_exporter")
        yield SimpleNamespace(address=f"127.0.0.1:{port}", process=process)


def probe_job(name, module, exporter, groups, **settings):
    relabel = [
        {"source_labels": ["__address__"], "target_label": "__param_target"},
        {"source_labels": ["__param_target"], "target_label": "instance"},
        {"target_label": "__address__", "replacement": exporter.address},
    ]
    job = {"job_name": name, "metrics_path": "/probe", "params": {"module": [module]}, "static_configs": groups}
    return job | {"relabel_configs": relabel, **settings}


def keep(pattern):
    return {"metric_relabel_configs": [{"source_labels": ["__name__"], "regex": pattern, "action": "keep"}]}


@contextlib.contextmanager
def prometheus(folder, jobs, rules=(), more=(), prefix=""):
    port = free_port()
    (folder / "rules.yaml").write_text(json.dumps({"groups": [{"name": "peers", "rules": list(rules)}]}))
    config = {"global": {"scrape_interval": "5s", "evaluation_interval": "5s"}, "scrape_configs": jobs}
    (folder / "prometheus.yaml").write_text(json.dumps(config | {"rule_files": ["rules.yaml"]}))
    flags = [f"--config.file={folder / 'prometheus.yaml'}", f"--storage.tsdb.path={folder / 'tsdb'}", *more]
    with running(
        [program("prometheus"), *flags, f"--web.listen-address=127.0.0.1:{port}"], folder / "prometheus.log"
    ) as process:
        url = f"http://127.0.0.1:{port}{prefix}"
        eventually(lambda: get(f"{url}/-/ready").is_success, 60, "Prometheus")

        def query(text):
            return get(f"{url}/api/v1/query", params={"query": text}).json()["data"]["result"]

        yield SimpleNamespace(process=process, query=query, url=url)


@contextlib.contextmanager
def victoria_metrics(folder, series):
    """Yields its URL once it serves that history."""
    binary = PARTS / "victoria/usr/bin/victoria-metrics"
    assert binary.exists(), "VictoriaMetrics is not installed; .ci/install-parts installs it"
    address = f"127.0.0.1:{free_port()}"
    command = [binary, f"-httpListenAddr={address}", f"-storageDataPath={folder / 'victoria'}"]
    with running(command, folder / "victoria.log"):
        url = f"http://{address}"
        eventually(lambda: get(f"{url}/health").is_success, 60, "VictoriaMetrics")
        rows = [
            {"metric": labels, "values": [v for _, v in samples], "timestamps": [at * 1000 for at, _ in samples]}
            for labels, samples in series
            if samples
        ]
        post(f"{url}/api/v1/import", content="\n".join(map(json.dumps, rows))).raise_for_status()

        def searchable():
            get(f"{url}/internal/force_flush")
            found = get(f"{url}/api/v1/series", params={"match[]": '{job!=""}', "start": "1"}).json()["data"]
            return len(found) == len(rows)

        eventually(searchable, 60, "the import")
        yield url


def backfill(folder, series):
    """Adds history to what `prometheus` will serve from this folder."""
    with (folder / "history.txt").open("w") as file:
        write_openmetrics(file, series)
        file.write("# EOF\n")
    command = [program("promtool"), "tsdb", "create-blocks-from", "openmetrics", "--max-block-duration=1500h"]
    subprocess.run([*command, folder / "history.txt", folder / "tsdb"], check=True, capture_output=True)
