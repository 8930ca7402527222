"""What an operator's settings cost: access control with metrics, and retention."""

import json
import statistics
import tempfile
import threading
import urllib.request
from pathlib import Path

from deployment import ENVIRONMENT, Deployment, deployment, sql

ROUNDS = 5
RETENTION_SECONDS = 10


def metric(system: Deployment, name: str) -> float:
    with urllib.request.urlopen(f"{system.api.url}/metrics") as response:
        lines = response.read().decode().splitlines()
    return sum(float(line.split()[-1]) for line in lines if line.startswith(name))


def scraped_throughput(system: Deployment) -> float:
    is_done = threading.Event()

    def scrape() -> None:
        while not is_done.wait(1):
            metric(system, "stepwell_ready")

    threading.Thread(target=scrape).start()
    try:
        return system.throughput()
    finally:
        is_done.set()


def secured() -> None:
    """In turns, so that the machine's noise falls on both."""
    with tempfile.TemporaryDirectory() as folder:
        policy = Path(folder, "policy.json")
        policy.write_text(
            json.dumps({"Statement": {"Effect": "Allow", "Action": "*", "Resource": "*"}})
        )
        key, secret = ENVIRONMENT["AWS_ACCESS_KEY_ID"], ENVIRONMENT["AWS_SECRET_ACCESS_KEY"]
        settings = f"""
            open_metrics = true
            audit_log = "audit.jsonl"
            roles."*".policy = "{policy}"
            [[principals]]
            name = "bench"
            access_key_id = "{key}"
            secret_access_key = "{secret}"
            policy = "{policy}"
        """
        shares = []
        for _ in range(ROUNDS):
            with deployment() as system:
                open_rate = system.throughput()
            with deployment(settings=settings) as system:
                rate = scraped_throughput(system)
            shares.append(rate / open_rate)
            print(f"open {open_rate:.0f}/s, secured {rate:.0f}/s")
        print(f"median: {statistics.median(shares):.0%} of the open server's")


def retention() -> None:
    with deployment(settings=f"retention_days = {RETENTION_SECONDS / 86_400:.9f}") as system:
        print("second per-second stored lag-seconds")
        for second in range(20, 121, 20):
            rate = system.throughput(seconds=20, warmup_seconds=0)
            stored = sql(system.database_url, "SELECT count(*) FROM executions")
            lag = metric(system, "stepwell_retention_lag_seconds")
            print(f"{second:6} {rate:10.0f} {stored:>6} {lag:11.1f}")
