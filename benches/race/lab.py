"""What every benchmark is given: a place to work, the user's choices, and a sheet for its figures."""

import os
import statistics
import subprocess
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from data import AgentHome
from measure import Cost, remove
from tools import COMMANDS, Tool

# Rows, then columns.
Table = dict[str, dict[str, float]]


@dataclass
class Lab:
    path: Path
    tools: list[str]
    trees: list[Path]
    text: Path
    scale: float
    cold: bool
    nights: int
    run: int = 0
    samples: dict[str, dict[str, list[float]]] = field(default_factory=lambda: defaultdict(lambda: defaultdict(list)))

    @property
    def source(self) -> Path:
        return self.path / "src"

    @property
    def out(self) -> Path:
        return self.path / "out"

    def clear(self) -> None:
        remove(self.path)
        self.source.mkdir(parents=True)

    def contestants(self, among: Collection[str] = COMMANDS) -> list[str]:
        """The tools in this run's order. Each run begins with another, so that none is always first."""
        tools = [name for name in self.tools if name in among]
        first = self.run % len(tools)
        return tools[first:] + tools[:first]

    def warm_up(self) -> None:
        """On a virtual machine, whoever first fills fresh memory and disk is up to three times slower."""
        subprocess.run(["cp", "--archive", self.source, self.out], check=True)
        os.sync()
        remove(self.out)

    def tree(self) -> Path:
        if not self.trees:
            raise SystemExit("this benchmark needs a real tree: pass --tree DIR")
        return self.trees[0]

    def agent_home(self) -> AgentHome:
        home = AgentHome(self.source, self.text, self.scale)
        home.build()
        return home

    def snapkeep(self, **variables: str) -> Tool:
        """snapkeep with a new home and store."""
        remove(self.path / "snapkeep")
        return Tool("snapkeep", self.path, self.cold, variables).init()

    def note(self, row: str, column: str, value: float) -> None:
        self.samples[row][column].append(value)

    def note_cost(self, what: str, column: str, cost: Cost) -> None:
        self.note(f"{what}, s", column, cost.seconds)
        self.note(f"{what}, CPU s", column, cost.cpu)
        self.note(f"{what}, peak MB", column, cost.peak_mb)

    def medians(self) -> Table:
        return {
            row: {column: statistics.median(values) for column, values in columns.items()}
            for row, columns in self.samples.items()
        }
