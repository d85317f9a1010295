"""The ways in which users call a job. Each gives plain values, so that answers can be compared."""

import json
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

import cliquescope
from cliquescope.core.options import read_map
from cliquescope.procedures.registry import PROCEDURES
from kit.servers import LocalServer


def reset_peak(pid: int | str = "self") -> None:
    Path(f"/proc/{pid}/clear_refs").write_text("5")


def peak_mb(pid: int | str = "self") -> int:
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) // 1024


class Client:
    """The peak is the whole process's, with the peers' graphs that it holds."""

    def __init__(self, db: cliquescope.Database) -> None:
        self.db = db

    def query(self, text: str, low: float) -> list[list[Any]]:
        return [list(row.values()) for row in self.db.query(text, {"low": low})]

    def call(self, name: str, options: dict[str, Any]) -> dict[str, Any]:
        declared = PROCEDURES[name]
        result = getattr(self.db, declared.python_name)(**read_map(declared.options(), options))
        result.to_polars()
        return result.stats

    def take_peak(self) -> int:
        peak = peak_mb()
        reset_peak()
        return peak


class Command:
    def __init__(self, path: Path) -> None:
        self.path, self._peak = path, 0

    def run(self, *arguments: object) -> str:
        # A forked child would start with this process's peak.
        script = "import atexit, sys; from cliquescope.cli import main; atexit.register(lambda: print(open('/proc/self/status').read(), file=sys.stderr)); main()"
        done = subprocess.run(
            [sys.executable, "-c", script, *map(str, arguments)], capture_output=True, text=True
        )
        if done.returncode:
            raise SystemExit(f"{arguments}: {done.stderr}")
        self._peak = max(self._peak, int(done.stderr.partition("VmHWM:")[2].split()[0]) // 1024)
        return done.stdout

    def query(self, text: str, low: float) -> list[list[Any]]:
        printed = self.run("query", self.path, text, "--param", f"low={low}", "--format", "json")
        return [list(row.values()) for row in json.loads(printed)]

    def call(self, name: str, options: dict[str, Any]) -> dict[str, Any]:
        declared = PROCEDURES[name]
        flags = [
            f"--{option.replace('_', '-')}={each}"
            for option, value in read_map(declared.options(), options).items()
            for each in (value if isinstance(value, list | tuple) else [value])
        ]
        command = declared.python_name.replace("_", "-")
        return json.loads(self.run(command, self.path, *flags, "--stats", "--format", "json"))[0]

    def take_peak(self) -> int:
        peak, self._peak = self._peak, 0
        return peak


class Jar:
    """The peak is the workers', outside the server's heap."""

    def __init__(self, server: LocalServer) -> None:
        self.server = server

    def query(self, text: str, low: float) -> list[list[Any]]:
        rows = self.server.run("CALL cliquescope.query($text, {low: $low})", text=text, low=low)
        return [list(row.values()) for (row,) in rows]

    def call(self, name: str, options: dict[str, Any]) -> dict[str, Any]:
        (row,) = self.server.run(f"CALL cliquescope.{name}.stats($options)", options=options)
        return dict(zip(PROCEDURES[name].stats, row, strict=True))

    def take_peak(self) -> int:
        peaks = [0]
        for each in psutil.Process(self.server.process.pid).children():
            with suppress(OSError, IndexError):  # It has ended.
                peaks.append(peak_mb(each.pid))
                reset_peak(each.pid)
        return max(peaks)
