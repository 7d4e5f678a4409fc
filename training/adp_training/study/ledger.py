"""A study's results file."""

import json
from pathlib import Path
from typing import Any

from adp_core.errors import AdpError
from adp_core.files import write_files

FORMAT_VERSION = 1
MAX_BYTES = 64 * 2**20

Run = dict[str, Any]


class Ledger:
    """`runs` has one entry for each variant and seed. Those that it displaced are `superseded`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.runs: list[Run] = []
        self.superseded: list[Run] = []
        if not path.exists():
            return
        try:
            if path.stat().st_size > MAX_BYTES:
                raise ValueError(f"it is larger than {MAX_BYTES >> 20} MiB")
            content = json.loads(path.read_bytes())
            self.runs, self.superseded = content["runs"], content["superseded"]
            if content["format_version"] != FORMAT_VERSION:
                raise ValueError(f"its format is {content['format_version']}, not {FORMAT_VERSION}")
            for run in self.runs + self.superseded:
                if missing := {"variant", "seed", "key", "status"} - set(run):
                    raise KeyError(missing.pop())
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else error
            raise AdpError(f"{path} is not a study's results file: {cause}") from None

    def finished(self, key: str) -> Run | None:
        known = self.runs + self.superseded
        return next((run for run in known if run["key"] == key and run["status"] == "done"), None)

    def clear(self, variant: str, seed: int) -> None:
        old = [run for run in self.runs if (run["variant"], run["seed"]) == (variant, seed)]
        self.runs = [run for run in self.runs if run not in old]
        self.superseded += [run for run in old if run["status"] == "done"]

    def put(self, run: Run) -> None:
        self.clear(run["variant"], run["seed"])
        self.superseded = [other for other in self.superseded if other["key"] != run["key"]]
        self.runs.append(run)

    def save(self) -> None:
        """One run to a line, so that a change is easy to review."""
        parts = [f'"format_version": {FORMAT_VERSION}']
        for name, runs in ("runs", self.runs), ("superseded", self.superseded):
            parts.append(f'"{name}": [\n' + ",\n".join(map(json.dumps, runs)) + "\n]")
        write_files({self.path: "{" + ", ".join(parts) + "}\n"})
