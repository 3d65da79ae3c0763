"""Prints the median microseconds of a call to a fresh Extism instance: fresh.py PLUGIN BODY."""

import statistics
import sys
import time
from pathlib import Path

from extism.extism import CompiledPlugin, Plugin

CALLS = 2000


def call_fresh(compiled: CompiledPlugin, body: bytes) -> float:
    started = time.perf_counter()
    with Plugin(compiled) as plugin:
        if b"acme/shop" not in plugin.call("transform", body):
            raise RuntimeError("the plug-in did not read the body")
    return (time.perf_counter() - started) * 1e6


def main(plugin: str, sample: str) -> None:
    compiled = CompiledPlugin(Path(plugin).read_bytes())
    body = Path(sample).read_bytes()
    print(statistics.median(call_fresh(compiled, body) for _ in range(CALLS)))


if __name__ == "__main__":
    main(*sys.argv[1:])
