"""Benchmarks against the MinIO and the sshd that `.ci/servers` starts on loopback."""

import os
import shlex
import shutil
import statistics
import uuid
from pathlib import Path

from data import mirror, small_files
from lab import Lab
from measure import megabytes, remove, settle
from proxy import Proxy
from scaling import checked_restore, typical
from tools import EARLIER, Tool

DELAY = 0.05


def setting(name: str) -> str:
    value = os.environ.get(f"SNAPKEEP_TEST_{name}")
    if value is None:
        raise SystemExit("this benchmark needs servers: run it through .ci/servers")
    return value


def s3_variables(server: str) -> dict[str, str]:
    """A new store in the bucket, for snapkeep and for restic."""
    place = f"{setting('S3_BUCKET')}/{uuid.uuid4()}"
    return {
        "AWS_ACCESS_KEY_ID": setting("S3_ID"),
        "AWS_SECRET_ACCESS_KEY": setting("S3_SECRET"),
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_ENDPOINT_URL": f"http://{server}",
        "SNAPKEEP_STORE": f"s3://{place}",
        "RESTIC_REPOSITORY": f"s3:http://{server}/{place}",
    }


def s3(lab: Lab) -> None:
    """A real tree to and from S3, directly and with 50 ms added to each round trip. Restores start without a cache."""
    mirror(lab.tree(), lab.source)
    settle()
    lab.warm_up()
    for route, proxy in (("direct", None), ("50 ms", Proxy(setting("S3_SERVER"), DELAY))):
        for name in lab.contestants(["snapkeep", EARLIER, "restic"]):
            tool = Tool(name, lab.path, lab.cold, s3_variables(proxy.address if proxy else setting("S3_SERVER"))).init()
            for what in ("first backup", "unchanged", "restore"):
                if proxy:
                    proxy.take_counts()
                if what == "restore":
                    remove(tool.home / ".cache")
                cost = checked_restore(lab, tool) if what == "restore" else tool.backup()
                lab.note(f"{route}: {what}, s", name, cost.seconds)
                if proxy:
                    requests, sent, fetched = proxy.take_counts()
                    lab.note(f"{what}, requests", name, requests)
                    direction, moved = ("fetched", fetched) if what == "restore" else ("sent", sent)
                    lab.note(f"{what}, MB {direction}", name, moved)
            remove(tool.home)


def through_serve(lab: Lab, name: str) -> Tool:
    """snapkeep behind its forced command, and restic behind sshd's own SFTP server."""
    place = lab.path / name / "store"
    host, port = setting("SSH_SERVER").split(":")
    ssh = shlex.join(["ssh", "-F", setting("SSH_CONFIG"), "-p", port])
    if name == "restic":
        command = shlex.quote(f"sftp.command={ssh} {host} -s sftp")
        variables = {"RESTIC_REPOSITORY": f"sftp:{host}:{place}"}
        return Tool(name, lab.path, lab.cold, variables, options=f"-o {command}").init()
    trusted = Tool(name, lab.path, lab.cold).init("--append-only")
    trusted.run('rm -r "$HOME/.local/state"; ssh-keygen -q -t ed25519 -N "" -f "$HOME/id"')
    with Path(setting("SSH_MORE_KEYS")).open("a") as keys:
        forced = f"{shutil.which('snapkeep')} serve --append-only {place}"
        keys.write(f'restrict,command="{forced}" {(trusted.home / "id.pub").read_text()}')
    ssh += f" -i {shlex.quote(str(trusted.home / 'id'))}"
    variables = {"SNAPKEEP_STORE": f"sftp://{host}/~", "SNAPKEEP_SSH_COMMAND": ssh}
    return Tool(name, lab.path, lab.cold, variables)


def through_rclone(lab: Lab, name: str) -> Tool:
    """Both with the same rclone, and a remote that is a local directory."""
    place = lab.path / name / "store"
    variables = dict.fromkeys(["SNAPKEEP_STORE", "RESTIC_REPOSITORY"], f"rclone:disk:{place}")
    tool = Tool(name, lab.path, lab.cold, variables | {"RCLONE_CONFIG": os.environ["RCLONE_CONFIG"]})
    return tool.init("--single-writer" if name == "snapkeep" else "")


def transports(lab: Lab) -> None:
    """A real tree through `serve` behind sshd, and through rclone. Restores start without a cache."""
    mirror(lab.tree(), lab.source)
    settle()
    lab.warm_up()
    for route, make in (("ssh", through_serve), ("rclone", through_rclone)):
        for name in lab.contestants(["snapkeep", "restic"]):
            tool = make(lab, name)
            lab.note(f"{route}: first backup, s", name, tool.backup().seconds)
            remove(tool.home / ".cache")
            lab.note(f"{route}: restore, s", name, checked_restore(lab, tool).seconds)
            remove(tool.home)


def ageing(lab: Lab) -> None:
    """An agent's home over many nights, each pushed to S3. Restores from S3 start without a cache."""
    proxy = Proxy(setting("S3_SERVER"), 0)
    variables = s3_variables(proxy.address)
    address = variables.pop("SNAPKEEP_STORE")
    home, tool = lab.agent_home(), lab.snapkeep(**variables)
    tool.run(f'snapkeep remote add offsite {address} --create --key-file "$HOME/offsite.key"')
    added = pushed = 0.0
    for night in range(lab.nights + 1):
        if night:
            home.age()
        before = megabytes(tool.store)
        tool.backup()
        proxy.take_counts()
        tool.run("snapkeep push offsite")
        added, pushed = added + megabytes(tool.store) - before, pushed + proxy.take_counts()[1]
        if night in (0, 30, lab.nights):
            column, size = f"night {night}", megabytes(lab.source)
            seconds = statistics.median(checked_restore(lab, tool).seconds for _ in range(3))
            lab.note("size of the home, MB", column, size)
            lab.note("restore, ms for each MB", column, seconds * 1000 / size)
            proxy.take_counts()
            tool.run(
                "XDG_CACHE_HOME=$HOME/other SNAPKEEP_KEY_FILE=$HOME/offsite.key "
                'snapkeep snapshot restore src --store offsite --to "$OUT"; rm -r "$HOME/other"; diff -r . "$OUT"'
            )
            remove(lab.out)
            lab.note("restore from S3, kB fetched for each MB", column, proxy.take_counts()[2] * 1000 / size)
            lab.note("added locally since the column before, MB", column, added)
            lab.note("pushed since the column before, MB", column, pushed)
            added = pushed = 0.0


def ssh_to(server: str) -> str:
    host, port = server.split(":")
    return shlex.join(["ssh", "-F", setting("SSH_CONFIG"), "-p", port, f"{setting('SSH_USER')}@{host}"])


def add_via(tool: Tool, server: str) -> str:
    """Adds the source as one that is reached through ssh, and returns the command that saves it."""
    name = f"via{server.split(':')[1]}"
    tool.run(f'snapkeep source add {name} "$PWD" --via {shlex.quote(ssh_to(server))}')
    return f"snapkeep snapshot create {name}"


def via(lab: Lab) -> None:
    """An agent's home read locally and through ssh, then 10,000 unchanged files through ssh with 50 ms added."""
    home = lab.agent_home()
    settle()
    local = lab.snapkeep()
    (lab.path / "other").mkdir()
    (lab.path / "other" / "src").symlink_to(lab.source)
    remote = Tool("snapkeep", lab.path / "other", lab.cold).init()
    create = add_via(remote, setting("SSH_SERVER"))
    for night in range(8):
        row = f"{'a night' if night else 'first snapshot'}, ssh less its connect against local, s"
        connect = remote.run(f"{ssh_to(setting('SSH_SERVER'))} true").seconds
        lab.note("ssh's connect, s", "measured", connect)
        lab.note(row, "reference", local.backup().seconds)
        lab.note(row, "measured", remote.run(create).seconds - connect)
        home.age()
        settle()
    lab.clear()
    small_files(lab.source, 10_000, 100)
    settle()
    tool = lab.snapkeep()
    for column, delay in (("reference", 0.0), ("measured", DELAY)):
        create = add_via(tool, Proxy(setting("SSH_SERVER"), delay).address)
        lab.note("10,000 unchanged files, 50 ms against none, s", column, typical(tool, create).seconds)
