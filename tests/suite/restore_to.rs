//! `snapshot restore --to`: into new and existing directories, whole or in part, and never over anything.

use crate::support::{Machine, image, noise};

fn saved() -> Machine {
    let machine = Machine::ordinary();
    machine.sh("mkdir -p work/docs/old work/src; cd work; echo a > docs/a; echo b > docs/old/b; echo c > src/c
        ln docs/a src/linked; chmod 555 docs");
    machine.ok("snapshot create work");
    machine
}

fn files_in(machine: &Machine, dir: &str) -> String {
    machine.sh(&format!("cd {dir}; find . -type f | sort | xargs")).stdout.trim().to_owned()
}

#[test]
fn missing_parents_are_made_and_a_dry_run_makes_nothing() {
    let machine = saved();
    machine.ok("snapshot restore work --to a/b/out/ --dry-run").prints("Would restore work v1").prints("4 files");
    assert!(!machine.exists("a"));
    assert_eq!(machine.json("snapshot restore work --to a/b/out/")["files"], 4);
    assert_eq!(image(machine.path("a/b/out")), image(machine.path("work")));
    assert_eq!(machine.sh("ls -A a/b").stdout, "out\n");
}

#[test]
fn an_existing_directory_keeps_its_files_and_its_mode() {
    let machine = saved();
    machine.sh("mkdir -m 711 out; echo mine > out/mine");
    machine.ok("snapshot restore work --to out");
    assert_eq!(image(machine.path("out/docs")), image(machine.path("work/docs")));
    assert_eq!(machine.sh("ls -A out | xargs; stat -c %a out; cat out/mine").stdout, "docs mine src\n711\nmine\n");
}

#[test]
fn a_name_that_is_taken_refuses_the_whole_restore() {
    let machine = saved();
    for taken in ["echo mine > out/src", "mkdir out/src", "ln -s nowhere out/src"] {
        machine.sh(&format!("rm -rf out; mkdir out; {taken}"));
        let before = image(machine.path("out"));
        machine.run("snapshot restore work --to out").exits(1).tells("out/src already exists");
        assert_eq!(image(machine.path("out")), before);
    }
    machine.ok("snapshot restore work --to out --path docs");
    machine.run("snapshot restore work --to work/src/c").exits(1).tells("Not a directory");
}

#[test]
fn paths_select_files_and_directories_at_their_places() {
    let machine = saved();
    let absolute = machine.path("work/src/linked");
    machine
        .ok(&format!("snapshot restore work --to out --path ./docs/old/ --path '{}'", absolute.display()))
        .prints("2 files");
    assert_eq!(files_in(&machine, "out"), "./docs/old/b ./src/linked");
    assert_eq!(machine.read("out/src/linked"), "a\n");

    machine.run("snapshot restore work --to none --path docs --path doc").exits(1).tells("doc is not in this snapshot");
    machine.run("snapshot restore work --to none --path ../work").exits(2).tells("not inside the root");
    assert!(!machine.exists("none"));
}

#[test]
fn damage_restores_nothing_unless_the_rest_is_asked_for() {
    let machine = saved();
    machine.write("work/photo", noise(1, 900_000));
    machine.ok("snapshot create work");
    machine.sh("rm $(find .local/share/snapkeep/store/packs -size +500k)");

    machine.run("snapshot restore work --to out").exits(1).tells("photo").tells("--allow-partial");
    assert_eq!(machine.sh("ls -A | xargs").stdout, ".cache .config .local work\n");
    machine.run("snapshot restore work --to out --allow-partial").exits(3).tells("photo").prints("4 files");
    assert_eq!(files_in(&machine, "out"), "./docs/a ./docs/old/b ./src/c ./src/linked");
}

#[test]
fn a_new_machine_restores_from_a_read_only_store() {
    let machine = saved();
    machine.sh("mv .local/share/snapkeep/store disk; chmod -R a-w disk; rm -r .local .cache .config");
    machine.ok("snapshot list --store disk").prints("work@");
    machine.ok("snapshot restore work --to out --store disk").tells("This host has no snapshots of work");
    assert_eq!(image(machine.path("out")), image(machine.path("work")));
}
