"""Runs the handlers that the five templates build on bodies made here.

Usage: languages.py compare|measure FILE.wasm...

It runs $SLUICE, and writes a config in $SLUICE_HOME.
`.ci/languages` builds the handlers and calls this.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

MB = 1_000_000
RUNS = 7
# Fuel is what these runs are about; a busy machine must not fail them on time.
CONFIG = """
[routes.patient]
provider = "generic"
secret = { env = "NEVER_READ" }
limits = { time = "1m" }
"""


def deploy(message: str, *, escaped: bool = False, **more: object) -> bytes:
    body = {**more, "service": "api", "status": "failed", "message": message}
    return json.dumps(body, ensure_ascii=escaped).encode()


def padded(size: int) -> bytes:
    """Mostly small objects, as webhooks are: one long string would be far cheaper."""
    step = {"id": 4711, "name": "migrate the database", "ok": True, "tags": ["a", "b"]}
    return deploy("padded", steps=[step] * (size // len(json.dumps([step]))))


def sluice(*arguments: str | Path, home: str | None = None) -> str:
    environment = os.environ | ({"SLUICE_HOME": home} if home else {})
    command = [os.environ["SLUICE"], "handler", *arguments]
    done = subprocess.run(command, env=environment, capture_output=True, check=False)
    # A sample that the handler fails on still has its report.
    if not done.stdout:
        sys.exit(done.stderr.decode())
    return done.stdout.decode()


def run(wasm: Path, body: bytes, *flags: str, times: int = 1) -> Any:
    with tempfile.NamedTemporaryFile(suffix=".json") as sample:
        sample.write(body)
        sample.flush()
        arguments = [*[sample.name] * times, "--json", "--route", "patient", *flags]
        return json.loads(sluice("test", wasm, *arguments))


def compare(handlers: list[Path]) -> None:
    mute = ["--settings", '{"mute": "api"}']
    # A name, the body, flags, and what the result must hold.
    cases: list[tuple[str, bytes, list[str], str]] = [
        ("Japanese", deploy("接続できません"), [], "failed: 接続できません"),
        ("emoji", deploy("🔥 👩‍🚒"), [], "failed: 🔥 👩‍🚒"),
        ("escapes", deploy('é接🔥 "a\\b"\n', escaped=True), [], "failed: é接🔥 "),
        ("half a pair", deploy("\ud83d!\udd25", escaped=True), [], "\ufffd!\ufffd"),
        ("a nested key", deploy("outer", step={"message": "inner"}), [], "outer"),
        ("a 1 MB message", deploy("あ" * (MB // 3)), [], "failed: あああ"),
        ("a 1 MB body", padded(MB), [], "failed: padded"),
        ("a 5 MB body on default fuel", padded(5 * MB), [], "failed: padded"),
        ("a denial", deploy("quiet"), mute, "the service is muted"),
        ("a returned error", b'{"status": "failed"}', [], "the body names no service"),
        ("bytes that are not text", b"\xff\xfe{", [], "the body is not text"),
    ]
    wrong = []
    for name, body, flags, expected in cases:
        results = {
            wasm.stem: json.dumps(
                run(wasm, body, *flags)[0]["result"], ensure_ascii=False
            )
            for wasm in handlers
        }
        distinct = set(results.values())
        if len(distinct) != 1 or expected not in distinct.pop():
            wrong.append(f"{name}: expected equal results that hold {expected!r}")
            wrong += [f"  {stem}: {result:.500}" for stem, result in results.items()]
    # Each parser has its own words for this, but none may crash.
    for wasm in handlers:
        result = run(wasm, b'{"service": "api')[0]["result"]
        if result.get("failed") != "transform-event returned an error":
            wrong.append(f"JSON that is cut short: {wasm.stem}: {result}")
    if wrong:
        sys.exit("\n".join(wrong))


def measure(handlers: list[Path]) -> None:
    sizes = {"1 KB": 1000, "100 KB": 100_000, "10 MB": 10 * MB}
    print("| Language | Size | Cold compile |", " | ".join(sizes), "|")
    print("|---" * (3 + len(sizes)) + "|")
    for wasm in handlers:
        with tempfile.TemporaryDirectory() as empty:
            started = time.monotonic()
            sluice("inspect", wasm, home=empty)
            cold = time.monotonic() - started
        cells = [wasm.stem.removeprefix("in-"), f"{wasm.stat().st_size / MB:.2f} MB"]
        cells.append(f"{cold:.1f} s")
        for size in sizes.values():
            reports = run(wasm, padded(size), times=RUNS)
            if "failed: padded" not in json.dumps(reports[0]["result"]):
                sys.exit(f"{wasm}, {size} bytes: {reports[0]['result']}")
            fuel, memory, micros = (
                statistics.median(report["usage"][key] for report in reports)
                for key in ("fuel", "memory", "micros")
            )
            cells.append(
                f"{fuel / 1e6:,.2f}M, {micros / 1000:,.2f} ms, {memory / 2**20:.1f} MiB"
            )
        print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    Path(os.environ["SLUICE_HOME"], "sluice.toml").write_text(CONFIG)
    {"compare": compare, "measure": measure}[sys.argv[1]](list(map(Path, sys.argv[2:])))
