"""Benchmarks snapkeep, beside whichever of restic, rustic, borg and bupstash are installed."""

import argparse
import json
import os
import sysconfig
import tempfile
from pathlib import Path

import figures
import finding
import history
import mounts
import peers
import scaling
import servers
import threads
import turns
from lab import Lab, Table
from measure import remove
from tools import EARLIER, installed

PROJECT = Path(__file__).resolve().parents[2]
CHARTED = ["tree", "tarball", "random", "agent"]
BENCHMARKS = {
    benchmark.__name__.replace("_", "-"): benchmark
    for benchmark in [
        *(peers.tree, peers.tarball, peers.random, peers.agent, peers.small_chunks),
        *(peers.million, peers.json, peers.renamed),
        *(scaling.open_database, scaling.cores, scaling.files, scaling.one_directory),
        *(scaling.in_place, scaling.large_file, threads.threads),
        *(scaling.many_objects, scaling.many_snapshots, scaling.upkeep),
        *(finding.search, finding.page),
        *(history.thinned, history.all_kept),
        *(turns.turns, turns.turns_watched),
        *(mounts.mount_tree, mounts.mount_random),
        *(servers.s3, servers.transports, servers.ageing, servers.via),
    ]
}


def arguments() -> argparse.Namespace:
    listing = "\n".join(f"  {name:15} {benchmark.__doc__}" for name, benchmark in BENCHMARKS.items())
    parser = argparse.ArgumentParser(
        prog="python3 benches/race",
        description=__doc__,
        epilog=f"benchmarks:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("benchmarks", nargs="+", choices=BENCHMARKS, metavar="BENCHMARK")
    add("--tree", type=Path, action="append", default=[], help="a real tree; repeat it for later versions")
    add("--text", type=Path, default=Path(sysconfig.get_path("stdlib")), help="source files to cut text from")
    add(
        "--scale",
        type=float,
        default=1,
        help="multiplies the agent's home of 250 MB, `million`, `thinned` and `all-kept`",
    )
    add("--nights", type=int, default=365, help="how long the home ages in `ageing` and `search`")
    add("--tools", help="comma-separated; by default all that are installed")
    add("--runs", type=int, default=3, help="the figures are medians of this many")
    add("--cold", action="store_true", help="empty the page cache before each command; needs root")
    add("--lab", type=Path, default=Path(tempfile.gettempdir()), help="where to work")
    add("--binary", type=Path, default=PROJECT / "target/release/snapkeep")
    add("--earlier", type=Path, help=f"another build of snapkeep, which races as `{EARLIER}`")
    add("--publish", nargs="?", const="", metavar="AS", help="update the page and the chart in docs/")
    return parser.parse_args()


def publish(name: str, measured: Table) -> None:
    table = {row: {tool: value for tool, value in cells.items() if tool != EARLIER} for row, cells in measured.items()}
    figures.update_page(PROJECT / "docs/benchmarks.md", name, table)
    kept = PROJECT / "target/race.json"
    tables = (json.loads(kept.read_text()) if kept.exists() else {}) | {name: table}
    kept.write_text(json.dumps(tables))
    if all(workload in tables for workload in CHARTED):
        (PROJECT / "docs/benchmarks.svg").write_text(figures.chart({name: tables[name] for name in CHARTED}))


def main() -> None:
    args = arguments()
    if not args.binary.is_file():
        raise SystemExit(f"{args.binary} does not exist: run `cargo build --release`")
    with tempfile.TemporaryDirectory() as programs:
        Path(programs, "snapkeep").symlink_to(args.binary.resolve())
        if args.earlier:
            Path(programs, EARLIER).symlink_to(args.earlier.resolve())
        os.environ["PATH"] = f"{programs}:{os.environ['PATH']}"
        run(args)


def run(args: argparse.Namespace) -> None:
    tools = args.tools.split(",") if args.tools else installed()
    for name in args.benchmarks:
        place = Path(tempfile.mkdtemp(prefix="snapkeep-race-", dir=args.lab.resolve()))
        lab = Lab(place, tools, [tree.resolve() for tree in args.tree], args.text, args.scale, args.cold, args.nights)
        try:
            for number in range(args.runs):
                lab.run = number
                lab.clear()
                BENCHMARKS[name](lab)
        finally:
            remove(place)
        print(f"{name}\n\n{figures.markdown(lab.medians())}", flush=True)
        if args.publish is not None:
            publish(args.publish or name, lab.medians())


main()
