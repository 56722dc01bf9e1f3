//! Sources, the config file, the host label, and the list of snapshots.

use crate::support::{Machine, Run};

const CONFIG: &str = ".config/snapkeep/config.toml";

fn with_work() -> Machine {
    let machine = Machine::new();
    machine.write("work/file", "content");
    machine
}

#[test]
fn a_source_is_added_listed_and_removed_and_its_snapshots_stay() {
    let machine = with_work();
    machine.ok("source add notes work --exclude '*.log'");
    machine.run("source add notes .").exits(1).tells("already a source named notes");
    machine.run("source add ../evil work").exits(2).tells("not a valid name");
    machine.run("source add file work/file/below").exits(1).tells("Not a directory");
    assert_eq!(machine.json("source list")[0]["root"], machine.path("work").to_str().unwrap());
    machine.ok("snapshot create ./work/../work").prints("Saved notes v1");
    machine.ok("source remove notes");
    machine.run("source remove notes").exits(1).tells("no source named notes");
    machine.ok("snapshot restore notes --to out");
}

#[test]
fn a_name_that_another_directory_has_is_not_taken_over() {
    let machine = with_work();
    machine.write("other/work/file", "different");
    machine.ok("snapshot create other/work");
    machine.run("snapshot create ./work").exits(1).tells("belongs to another directory").tells("source add NAME");
    machine.ok("snapshot create work").tells("and not the directory ./work");
}

#[test]
fn edits_keep_the_users_comments_mark_and_line_ends() {
    for original in [
        "# Only a comment\n",
        "\u{feff}# Mine\r\nthreads = 2 # quiet fans\r\n\r\n# Old\r\n[sources.old] # here\r\nroot = '~/old'\r\n",
        "[sources.old]\nroot = '~/old'\n\n# Far away\n[remotes.far]\nstore = '/far'\n\n# The end\n",
    ] {
        let machine = with_work();
        machine.configure(original);
        machine.ok("source add new work");
        assert!(machine.read(CONFIG).contains("[sources.new]"));
        machine.ok("source remove new");
        assert_eq!(machine.read(CONFIG), original);
    }
}

#[test]
fn removing_a_source_keeps_the_comments_above_it() {
    let machine = with_work();
    machine.configure("# About this file\n\n[sources.a]\nroot = '/a'\n\n# About b\n[sources.b]\nroot = '/b'");
    machine.ok("source remove a");
    assert_eq!(machine.read(CONFIG), "# About this file\n\n# About b\n[sources.b]\nroot = '/b'\n");
}

#[test]
fn a_mistake_in_the_config_is_named_and_the_file_is_left_alone() {
    let machine = with_work();
    for (config, told) in [("[sources.a]\nrot = '/a'", "rot"), ("threads = ", "config.toml")] {
        machine.configure(config);
        machine.run("source add new work").exits(1).tells(told);
        assert_eq!(machine.read(CONFIG), config);
    }
}

#[test]
fn the_host_label_is_made_once_and_a_flag_beats_a_variable_beats_the_config() {
    let mut machine = with_work();
    let host = |machine: &Machine, flags: &str| machine.json(&format!("snapshot create work {flags}"))["host"].clone();
    let made = host(&machine, "");
    assert_eq!(made.as_str().unwrap().rsplit_once('-').unwrap().1.len(), 4);
    assert_eq!(host(&machine, ""), made);
    machine.configure("host = 'configured'");
    assert_eq!(host(&machine, ""), "configured");
    machine.set("SNAPKEEP_HOST", "variable");
    assert_eq!(host(&machine, ""), "variable");
    assert_eq!(host(&machine, "--host flag"), "flag");

    machine.ok("snapshot list work").tells("work@flag");
    machine.run("snapshot restore work --to out --host fresh").exits(1).tells("work@configured").tells("work@flag");
    machine.ok("snapshot restore work@flag --to out --host fresh");
}

#[test]
fn the_list_is_aligned_and_each_time_in_it_selects_its_snapshot() {
    let mut machine = with_work();
    machine.set("TZ", "<+0545>-5:45");
    machine.ok("snapshot create work --name golden");
    machine.write("work/big", vec![7; 2_000_000]);
    machine.ok("snapshot create work");
    machine.ok("snapshot create work");
    let list = machine.ok("snapshot list").prints("golden").prints("just now").prints("2.00 MB").stdout;
    let (heading, rows) = list.split_once('\n').unwrap();
    assert_eq!(rows.lines().count(), 3);
    for (version, row) in (1..).zip(rows.lines()) {
        assert_eq!(row.len(), heading.len(), "{list}");
        let time = row[heading.find("CREATED").unwrap()..].split(' ').next().unwrap();
        assert_eq!(
            machine.json(&format!("snapshot restore work {time} --to out --dry-run"))["snapshot"]["version"],
            version
        );
    }
    machine.run("snapshot restore work v9 --to out").exits(1).tells("v3").tells("golden");
    machine.run("snapshot create work --name v4").exits(2).tells("could be taken for a version");
}

#[test]
fn a_directory_around_an_agents_root_does_not_take_the_name_of_its_profile() {
    let machine = Machine::new();
    crate::support::homes::pi(&machine);
    machine.run("snapshot create .pi").exits(1).tells("credentials too");
}

#[test]
fn an_exclude_may_spell_out_the_root() {
    let machine = Machine::new();
    ["work/big", "work/inner/big"].iter().for_each(|path| machine.write(path, "bytes"));
    machine.ok(&format!("snapshot create work --exclude {:?}", machine.path("work/big"))).prints("1 file,");
}

/// Runs a script in bash, which has `<(…)`, with `snapkeep` as the binary under test.
fn bash(machine: &Machine, script: &str) -> Run {
    let script = format!("snapkeep() {{ {:?} \"$@\"; }}; {script}", machine.binary);
    Run::of(&script, machine.program("bash").args(["-ec", &script]).output().unwrap())
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "needs /proc")]
fn the_patterns_of_an_exclude_file_that_exists_only_once_are_saved_in_its_place() {
    for script in [
        "snapkeep snapshot create work --exclude-file <(echo '*.o')",
        "snapkeep source add work work --exclude-file <(echo '*.o')",
        "echo '*.o' | snapkeep source add work work --exclude-file /dev/stdin",
        "echo '*.o' > list; snapkeep source add work work --exclude-file /proc/self/fd/3 3< list",
        "echo '*.o' > list; snapkeep source add work work --exclude-file /proc/$$/cwd/list; true",
        "ln -s /dev/stdin link; echo '*.o' > list; snapkeep source add work work --exclude-file link < list",
        "mkfifo fifo; echo '*.o' > fifo & snapkeep source add work work --exclude-file fifo",
    ] {
        let machine = with_work();
        machine.write("work/built.o", "content");
        bash(&machine, script).exits(0);
        assert!(!machine.read(CONFIG).contains("exclude_file"), "{script}");
        assert_eq!(machine.json("snapshot create work --dry-run")["paths"], serde_json::json!(["file"]), "{script}");
    }
}

#[test]
fn a_manifest_that_exists_only_once_is_copied_beside_the_config() {
    let machine = with_work();
    machine.write("work/other", "content");
    bash(&machine, "snapkeep source add work work --manifest <(echo 'kepe = []')").exits(1).tells("kepe");
    bash(&machine, "snapkeep source add work work --manifest <(echo 'skip.unwanted = [\"other\"]')").exits(0);
    assert!(machine.read(CONFIG).contains("work.manifest.toml"));
    assert_eq!(machine.json("snapshot create work --dry-run")["paths"], serde_json::json!(["file"]));
}

#[test]
fn a_key_that_exists_only_once_is_used_and_not_saved() {
    for key in ["--key-file <(echo a long pass phrase)", "--password-command 'cat '<(echo a long pass phrase)"] {
        let mut machine = with_work();
        bash(&machine, &format!("snapkeep init --encrypt {key}")).exits(0).tells("not saved");
        bash(&machine, &format!("snapkeep remote add far ~/far --create {key}")).exits(0).tells("not saved");
        assert!(!machine.read(CONFIG).contains("/fd/"));
        machine.set("SNAPKEEP_PASSWORD", "a long pass phrase");
        machine.ok("snapshot create work");
    }
}

#[test]
fn a_directory_behind_a_process_is_saved_by_its_real_path_only_if_that_is_the_same_one() {
    let machine = with_work();
    bash(&machine, "snapkeep source add work /proc/$$/cwd/work; exit").exits(0);
    assert_eq!(machine.json("source list")[0]["root"], machine.path("work").to_str().unwrap());
    let in_a_container = r#"mkdir inner; mkfifo ready done
        unshare --map-root-user --mount sh -c 'mount -t tmpfs volume inner; echo > ready; read line < done' &
        read line < ready; code=0; snapkeep source add box /proc/$!/root$PWD/inner || code=$?
        echo > done; exit $code"#;
    bash(&machine, in_a_container).exits(2).tells("only for this command");
}

#[test]
fn a_directory_behind_a_descriptor_is_saved_by_its_real_path_or_refused() {
    let machine = with_work();
    bash(&machine, "snapkeep source add work /dev/fd/3 3< work").exits(0);
    assert_eq!(machine.json("source list")[0]["root"], machine.path("work").to_str().unwrap());
    bash(&machine, "snapkeep remote add far /dev/fd/3/far --create --plain 3< .").exits(2).tells("only for this");
    bash(&machine, "snapkeep source add box /work --via 'sh '<(echo sh)").exits(2).tells("only for this command");
    assert!(!machine.read(CONFIG).contains("/fd/"));
}

#[test]
fn an_edit_changes_what_it_names_and_keeps_the_rest_with_its_comments() {
    let machine = Machine::new();
    machine.write("moved/plan", "");
    machine.write("moved/debug.log", "");
    machine.write("moved/old.bak", "");
    machine.configure("# mine\n[sources.work]\nroot = '~/work'\nexclude = ['*.bak']\nallow_partial = true # why\n");

    machine.ok("source edit work --root moved --exclude '*.log' --remove-exclude '*.bak' --keep-last 1");

    let config = machine.read(".config/snapkeep/config.toml");
    assert!(config.starts_with("# mine\n") && config.contains("true # why") && config.contains("~/moved"), "{config}");
    machine.ok("backup-all");
    machine.ok("backup-all").prints("2 files");
    assert_eq!(machine.versions("work"), [2]);
    for wrong in ["work --profile nope", "work --remove-exclude nope", "wrok --keep-all"] {
        assert_ne!(machine.run(&format!("source edit {wrong}")).code, Some(0));
        assert_eq!(machine.read(".config/snapkeep/config.toml"), config);
    }
}
