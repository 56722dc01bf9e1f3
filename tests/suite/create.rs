//! `snapshot create` as a user meets it: refusals, gaps, signals, caches and output.

use std::process::{Child, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::support::{Machine, Run, image, noise, prose};

fn saved_once(machine: Machine) -> Machine {
    machine.write("work/notes.md", prose(1, 3000));
    machine.ok("snapshot create work");
    machine
}

fn store_files(machine: &Machine) -> String {
    machine.sh("find .local/share/snapkeep/store -type f | sort").stdout
}

#[track_caller]
fn latest_restores(machine: &Machine) {
    machine.sh("rm -rf out");
    machine.ok("snapshot restore work --to out");
    assert_eq!(image(machine.path("out")), image(machine.path("work")));
}

#[test]
fn the_sample_agent_home_is_saved_with_no_setup() {
    let (machine, project) = (Machine::new(), env!("CARGO_MANIFEST_DIR"));
    let output = machine.command("snapshot create fixtures/agent-home").current_dir(project).output().unwrap();
    Run::of("the README's command", output).exits(0).prints("Saved agent-home v1: ").tells("Added source agent-home");
    machine.ok("snapshot restore agent-home --to out");
    machine.sh(&format!("diff -r out {}/fixtures/agent-home", shlex::try_quote(project).unwrap()));
    let shared = machine.sh("find .config/snapkeep .cache/snapkeep .local/*/snapkeep -perm /077");
    assert_eq!(shared.stdout, "");
}

#[test]
fn an_unreadable_path_fails_the_snapshot_or_becomes_a_named_gap() {
    for (unreadable, mode) in [("work/dir/file", 0o000), ("work/dir", 0o000), ("work/dir", 0o400)] {
        let machine = saved_once(Machine::ordinary());
        machine.write("work/big", noise(1, 2 << 20));
        machine.write("work/dir/file", "private");
        machine.chmod(unreadable, mode);
        let before = store_files(&machine);

        machine
            .run("snapshot create work")
            .exits(1)
            .tells(unreadable)
            .tells("Permission denied")
            .tells("--allow-partial");
        assert_eq!(store_files(&machine), before);

        let partial = machine.run("snapshot create work --allow-partial --json").exits(3).tells("not saved").json();
        assert!(partial["left_out"][0]["path"].as_str().unwrap().starts_with("dir"));
        machine.ok("snapshot list").prints("1 gap");
        machine.run("snapshot restore work --to out").exits(3).tells("dir");
        assert!(machine.exists("out/big") && !machine.exists("out/dir/file"));
    }
}

#[test]
fn a_first_create_that_fails_registers_nothing_so_the_second_try_counts() {
    let machine = Machine::ordinary();
    machine.sh("mkdir -p work/closed; echo x > work/file; chmod 0 work/closed");
    machine.run("snapshot create work").exits(1);
    assert_eq!(machine.json("source list"), json!([]));
    machine.ok("snapshot create work --exclude closed");
    machine.ok("snapshot create work");
}

#[test]
fn a_root_that_is_missing_or_newly_empty_is_refused() {
    let machine = saved_once(Machine::new());
    machine.sh("rm -r work");
    machine.run("snapshot create work --allow-empty").exits(1).tells("does not exist").tells("mounted");
    machine.mkdir("work");
    machine.run("snapshot create work").exits(1).tells("--allow-empty");
    machine.ok("snapshot create work --allow-empty").prints("v2: 0 files");
    machine.ok("snapshot create work").prints("v3");
}

#[test]
fn a_root_that_is_a_link_is_followed_once() {
    let machine = Machine::new();
    machine.sh("mkdir real other; echo x > other/file; ln -s ../other real/inner; ln -s real work");
    machine.ok("snapshot create work").prints("1 file");
    machine.ok("snapshot restore work --to out");
    assert_eq!(image(machine.path("out")), image(machine.path("real")));
}

#[test]
fn the_store_and_our_own_files_are_left_out_of_a_root_that_holds_them() {
    let machine = saved_once(Machine::new());
    machine.ok("init --store backups");
    machine.ok("snapshot create . --store backups").prints("1 file").prints("snapkeep's own").prints("backups");
    machine.run("snapshot create backups --store backups").exits(1).tells("own directories");
}

#[test]
fn excludes_follow_gitignore_and_stay_with_the_source() {
    let machine = Machine::new();
    for path in ["keep", "a.log", "deep/b.log", "deep/top", "top", "node_modules/x", "deep/listed", "cached/x"] {
        machine.write(format!("work/{path}"), "content");
    }
    machine.write("work/cached/CACHEDIR.TAG", "Signature: 8a477f597d28d172789f06886806bc55\n");
    machine.write("ignore", "\u{feff}listed\r\n# a comment\r\n\r\nnode_modules/");
    machine.ok("snapshot create work --exclude '*.log' --exclude /top --exclude-file ignore --exclude-caches");
    assert_eq!(machine.json("snapshot create work --dry-run")["paths"], json!(["deep/top", "keep"]));
    assert_eq!(machine.versions("work"), [1]);
}

#[test]
fn the_state_of_the_cache_changes_no_result() {
    let machine = saved_once(Machine::ordinary());
    machine.sh("cp -a .cache older-cache");
    for (round, spoil) in (2..).zip([
        "for file in $(find .cache -type f); do printf garbage | dd of=$file conv=notrunc bs=1 seek=3; done",
        "find .cache -type f -exec truncate -s 5 {} +",
        "rm -r .cache",
        "rm -r .cache; cp -a older-cache .cache",
        "chmod -R a-w .cache",
        "chmod -R u+w .cache; rm -r .cache; touch .cache",
    ]) {
        machine.sh(spoil);
        machine.write(format!("work/{round}"), prose(round, 2000));
        assert_eq!(machine.json("snapshot create work")["version"], round, "{spoil}");
        latest_restores(&machine);
    }
}

#[test]
fn a_cache_from_a_copy_of_the_store_that_went_another_way_does_no_harm() {
    let machine = saved_once(Machine::new());
    machine.sh("cp -a .local/share/snapkeep/store copy");
    machine.write("work/later", noise(2, 5000));
    machine.ok("snapshot create work");
    machine.sh("rm -r .local/share/snapkeep/store; mv copy .local/share/snapkeep/store");
    machine.ok("snapshot create work --accept-store-change").prints("v2");
    latest_restores(&machine);
}

#[test]
fn racing_first_creates_get_distinct_versions_and_one_gets_the_name() {
    let machine = Machine::new();
    machine.write("work/file", noise(1, 100_000));
    let race = |arguments: &str| -> Vec<Run> {
        let children: Vec<Child> = (0..4).map(|_| start(&machine, arguments)).collect();
        children.into_iter().map(|child| Run::of(arguments, child.wait_with_output().unwrap())).collect()
    };
    race("snapshot create work").into_iter().for_each(|run| drop(run.exits(0)));
    let named = race("snapshot create work --name golden");
    assert_eq!(named.iter().filter(|run| run.stderr.contains("already named golden")).count(), 3);
    assert_eq!(machine.versions("work"), [1, 2, 3, 4, 5]);
    latest_restores(&machine);
}

fn start(machine: &Machine, arguments: &str) -> Child {
    machine.command(arguments).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

/// Sends a signal to a create once it is writing a pack.
fn signal_mid_create(machine: &Machine, signal: Signal) -> Run {
    machine.write("work/big", noise(1, 3 << 20));
    let mut child = start(machine, "snapshot create work --limit-rate 200k");
    while machine.default_store().join("tmp").read_dir().unwrap().next().is_none() {
        assert_eq!(child.try_wait().unwrap(), None);
        std::thread::sleep(std::time::Duration::from_millis(2));
    }
    kill_process(Pid::from_child(&child), signal).unwrap();
    Run::of("an interrupted create", child.wait_with_output().unwrap())
}

#[test]
fn ctrl_c_and_termination_roll_back() {
    let machine = saved_once(Machine::new());
    let before = store_files(&machine);
    for (signal, code) in [(Signal::INT, 130), (Signal::TERM, 143)] {
        signal_mid_create(&machine, signal).exits(code).tells("interrupted");
        assert_eq!(store_files(&machine), before);
    }
}

#[test]
fn after_a_kill_the_next_create_just_works() {
    let machine = saved_once(Machine::new());
    assert_eq!(signal_mid_create(&machine, Signal::KILL).code, None);
    machine.ok("snapshot restore work v1 --to first").prints("1 file");
    machine.ok("snapshot create work").prints("v2");
    latest_restores(&machine);
}

#[test]
fn a_store_that_cannot_grow_rolls_back() {
    let machine = saved_once(Machine::new());
    machine.write("work/big", noise(1, 2 << 20));
    let before = store_files(&machine);
    let script = "ulimit -f 200; exec \"$0\" snapshot create work";
    let output = machine.program("sh").args(["-c", script]).arg(&machine.binary).output().unwrap();
    Run::of(script, output).exits(1).tells("File too large");
    assert_eq!(store_files(&machine), before);
}

#[test]
fn json_is_one_document_whatever_happens() {
    let machine = saved_once(Machine::new());
    let mut created = machine.json("snapshot create work --name golden --host box");
    for (field, value) in [
        ("source", json!("work")),
        ("host", json!("box")),
        ("version", json!(1)),
        ("name", json!("golden")),
        ("files", json!(1)),
        ("bytes", json!(3000)),
    ] {
        assert_eq!(created[field], value, "{field}");
    }
    assert!(created["created"].as_str().unwrap().parse::<jiff::Timestamp>().is_ok());
    assert!(created["added_bytes"].as_u64().unwrap() > 0 && created["id"].as_str().unwrap().len() == 64);
    created
        .as_object_mut()
        .unwrap()
        .retain(|field, _| !["left_out", "not_saved", "warnings"].contains(&field.as_str()));
    assert_eq!(machine.json("snapshot list work@box"), json!([created]));

    for (arguments, code, kind) in [
        ("snapshot create wrok", 1, "not_found"),
        ("snapshot create work --name golden --host box", 1, "conflict"),
        ("snapshot create /dev/null", 2, "usage"),
        ("snapshot create work --no-such-flag", 2, "usage"),
        ("snapshot list --store nowhere", 1, "not_found"),
    ] {
        let error = &machine.run(&format!("{arguments} --json")).exits(code).tells("error: ").json()["error"];
        assert!(error["kind"] == kind && error["message"].is_string() && error["hint"].is_string(), "{error}");
    }
}

#[test]
fn quiet_prints_nothing_and_a_closed_pipe_is_no_error() {
    let machine = saved_once(Machine::new());
    let quiet = machine.ok("snapshot create work --quiet");
    assert_eq!(quiet.stdout + &quiet.stderr, "");
    for arguments in ["snapshot create work", "snapshot list", "snapshot list --json", "--help"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let run = Run::of(arguments, machine.command(arguments).stdout(writer).output().unwrap()).exits(0);
        assert_eq!(run.stderr, "");
    }
    assert_eq!(machine.versions("work"), [1, 2, 3]);
}

#[test]
fn a_dry_run_is_refused_where_the_create_would_be() {
    let machine = Machine::new();
    machine.write("work/file", "content");
    machine.ok("snapshot create work --name taken");
    machine.run("snapshot create work --name taken --dry-run").exits(1).tells("already named");
    machine.sh("rm work/file");
    machine.run("snapshot create work --dry-run").exits(1).tells("--allow-empty");
}

#[test]
fn an_exclude_may_start_at_the_home_directory() {
    let machine = Machine::new();
    ["work/private/key", "work/notes"].iter().for_each(|path| machine.write(path, "text"));
    machine.ok("snapshot create work --exclude '~/work/private'");
    assert_eq!(machine.ok("ls work").stdout, "notes\n");
}

#[test]
fn a_snapshot_does_not_rest_on_a_pack_that_is_gone_or_cut_short() {
    for damage in ["rm", "truncate -s 100"] {
        let machine = Machine::new();
        machine.write("work/file", noise(1, 300_000));
        machine.ok("snapshot create work");
        machine
            .sh(&format!("find {:?} -type f -size +200k -exec {damage} {{}} +", machine.default_store().join("packs")));

        machine.ok("snapshot create work").tells("snapkeep verify");

        machine.ok("snapshot restore work --to out");
        machine.sh("cmp work/file out/file");
    }
}
