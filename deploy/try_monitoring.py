"""Runs the services behind the gateway's nginx, with Prometheus watching, all on loopback.

It does the main job through the gateway, and fails unless every query of the dashboard has data.
Needs nginx, prometheus and promtool.
"""

import contextlib
import json
import subprocess
import sys
import tempfile
import time
import urllib.parse
import urllib.request
from pathlib import Path

import numpy as np

import ostend
from ostend.reaching import SERVICES
from ostend_services.commands.demo import LESSON

HERE = Path(__file__).parent.absolute()
GATEWAY, PROMETHEUS = "127.0.0.1:17360", "127.0.0.1:17390"
PORTS = {name: 17361 + n for n, name in enumerate(SERVICES)}


def start(stack: contextlib.ExitStack, *command: object) -> None:
    process = subprocess.Popen(list(map(str, command)), stderr=subprocess.DEVNULL)
    stack.enter_context(process)
    stack.callback(process.terminate)


def start_all(stack: contextlib.ExitStack, work: Path) -> None:
    """Only the addresses differ from those of Compose."""
    peers = [f"--{name}=127.0.0.1:{PORTS[name]}" for name in ("phoneme", "segment", "shape")]
    gateway = (HERE / "gateway.conf").read_text().replace("listen 7350", f"listen {GATEWAY}")
    for name, port in PORTS.items():
        serve = [sys.executable, "-m", "ostend", "serve", name, f"--listen=127.0.0.1:{port}"]
        start(stack, *serve, "--home", work, *peers)
        gateway = gateway.replace(f" {name};", f" 127.0.0.1:{port};")
    gateway = gateway.replace("$service:7350", "$service")
    (work / "nginx.conf").write_text(
        f"daemon off; pid {work}/pid; events {{}} http {{ {gateway} }}"
    )
    start(stack, "nginx", "-e", "stderr", "-c", work / "nginx.conf")
    targets = [
        {"targets": [f"127.0.0.1:{port + 1000}"], "labels": {"service": name}}
        for name, port in PORTS.items()
    ]
    config = {
        "global": {"scrape_interval": "1s"},
        "rule_files": [str(HERE / "prometheus/alerts.yml")],
        "scrape_configs": [{"job_name": "ostend", "static_configs": targets}],
    }
    (work / "prometheus.yml").write_text(json.dumps(config))
    files = [f"--config.file={work}/prometheus.yml", f"--storage.tsdb.path={work}/series"]
    start(stack, "prometheus", *files, f"--web.listen-address={PROMETHEUS}")


def has_data(expression: str) -> bool:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    query = urllib.parse.urlencode({"query": expression})
    with (
        contextlib.suppress(OSError),
        direct.open(f"http://{PROMETHEUS}/api/v1/query?{query}") as r,
    ):
        return any(series["value"][1] != "NaN" for series in json.load(r)["data"]["result"])
    return False


def main() -> None:
    subprocess.run(["promtool", "check", "config", HERE / "prometheus/prometheus.yml"], check=True)
    with tempfile.TemporaryDirectory() as work, contextlib.ExitStack() as stack:
        start_all(stack, Path(work))
        deadline = time.monotonic() + 120
        while not has_data("count(up == 1) == 5") and time.monotonic() < deadline:
            time.sleep(0.5)
        client = stack.enter_context(ostend.Client(GATEWAY))
        lexicon, sentence = client.lexicon(), next(LESSON.glob("new/his-*"))
        print(len(lexicon.learn(ostend.read_events(LESSON / "events.csv")).words), "words")
        for _ in range(3):
            print(lexicon.listen(sentence)[0].word, lexicon.look(LESSON / "new/rocket.jpg")[0].word)
            list(lexicon.listen_live([ostend.Pcm(np.zeros(16_000), 16_000)]))
            client.phones(sentence), client.fusion.models()
            time.sleep(1.5)
        dashboard = json.loads((HERE / "grafana/provisioning/dashboards/ostend.json").read_text())
        queries = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
        empty = [query for query in queries if not has_data(query)]
    print(f"{len(queries) - len(empty)} of {len(queries)} dashboard queries have data")
    sys.exit("\n".join(empty) or None)


if __name__ == "__main__":
    main()
