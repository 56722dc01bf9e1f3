//! Getting a helper to answer, and being told what to do when none can.

use crate::support::Machine;
use crate::support::homes::files_in;

/// The inside has a home of its own, and finds the programs in `~/bin` first.
const INSIDE: &str = "sh -c 'PATH=~/bin:$PATH HOME=~/inside exec $0'";

fn reached_by(via: &str) -> Machine {
    let machine = Machine::new();
    machine.write("app/notes", "text");
    machine.mkdir("inside");
    machine.configure(&format!("[sources.app]\nroot = {:?}\nvia = {via:?}\n", machine.path("app")));
    machine
}

fn install(machine: &Machine, program: &str, script: &str) {
    machine.write("script", format!("#!/bin/sh\n{script}\n"));
    // A descriptor that we had open for writing could leak into another test's fork and make the program busy.
    machine.sh(&format!("install -D script bin/{program}"));
}

#[test]
fn the_helper_is_sent_once_and_again_when_it_is_lost_or_damaged() {
    let machine = reached_by(INSIDE);
    install(&machine, "head", "echo sent >> ~/../sendings; exec /usr/bin/head \"$@\"");
    for (harm, sendings) in
        [(":", 1), (":", 1), ("rm -r inside/.cache", 2), ("truncate -s 100000 inside/.cache/*/*", 3)]
    {
        machine.sh(harm);
        machine.ok("snapshot create app");
        assert_eq!(machine.read("sendings").lines().count(), sendings, "{harm}");
        assert_eq!(files_in(machine.path("inside")).len(), 1);
    }
}

#[test]
fn the_helper_is_kept_outside_the_root_whose_name_no_shell_sees() {
    let machine = Machine::new();
    let root = machine.path("a $(touch x) 'b\" `c`\\n*");
    machine.write(root.join("notes"), "text");
    machine.mkdir("tmp");
    let via = shlex::try_join([
        "env",
        &format!("HOME={}", root.display()),
        &format!("TMPDIR={}/tmp", machine.home.display()),
    ]);
    machine.configure(&format!("[sources.app]\nroot = {root:?}\nvia = {:?}", via.unwrap()));

    machine.ok("snapshot create app").prints("1 file,");

    assert_eq!((files_in(&root).len(), files_in(machine.path("tmp")).len()), (1, 1));
}

#[test]
fn what_a_login_prints_is_passed_over() {
    reached_by("sh -c 'printf \"Welcome\\nno newline\"; echo noise >&2; exec $0'").ok("snapshot create app");
}

#[test]
fn a_command_that_carries_no_conversation_is_named_with_what_it_printed() {
    for (via, complaint) in [
        (
            "sh -c 'echo container is not running >&2; exit 125'",
            "(exit status: 125); it printed: container is not running",
        ),
        ("no-such-program", "No such file"),
        ("sh -c 'sh < /dev/null'", "`docker exec` needs -i"),
        ("yes", "it prints without end"),
        ("sh -c 'sh | sed -u s/$/\\\\r/'", "take -t out"),
    ] {
        let machine = reached_by(via);
        machine.run("snapshot create app").exits(1).tells(via.split(' ').next().unwrap()).tells(complaint);
        assert!(machine.versions("app").is_empty());
    }
}

#[test]
fn a_command_that_reads_all_its_input_first_is_explained() {
    let machine = reached_by("sh -c 'cat > ~/input$$; exec $0 < ~/input$$'");
    machine.run("snapshot create app").exits(1).tells("reads all of its input before it starts").tells("ssh-config");
}

#[test]
fn a_command_that_is_only_slow_to_start_works() {
    reached_by("sh -c 'sleep 2.5; exec $0'").ok("snapshot create app");
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "needs /dev/full")]
fn an_inside_that_cannot_run_the_helper_gets_advice_and_keeps_no_file() {
    let old_libc = "/usr/bin/head \"$@\" > /dev/null; echo 'echo version GLIBC_2.39 not found >&2; exit 1'";
    for (programs, complaint, advice) in [
        (&[("uname", "echo Linux vax")][..], "the inside is Linux vax", "static build"),
        (&[("uname", "echo Linux ../../etc/passwd")], "the inside is Linux ../", "static build"),
        (&[("head", old_libc)], "GLIBC_2.39 not found", "static build"),
        (&[("head", "/usr/bin/head \"$@\" > /dev/full")], "could not be written", "free some space"),
        (&[("mkdir", "exit 1"), ("id", "echo none")], "allows programs to run", "env TMPDIR=DIR"),
    ] {
        let machine = reached_by(INSIDE);
        programs.iter().for_each(|(program, script)| install(&machine, program, script));
        machine.run("snapshot create app").exits(1).tells(complaint).tells(advice);
        assert_eq!(files_in(machine.path("inside")), [""; 0]);
    }
}

#[test]
fn an_inside_of_another_architecture_is_sent_the_build_for_that() {
    let other = if std::env::consts::ARCH == "aarch64" { "x86_64" } else { "aarch64" };
    for folder in ["opt/bin", "opt/lib/snapkeep"] {
        let mut machine = reached_by(INSIDE);
        install(&machine, "uname", &format!("echo Linux {other}"));
        // Bytes after its end leave a program as it is, and tell it from ours.
        machine.sh(&format!(
            "mkdir -p opt/bin {folder}; cp {:?} opt/bin/snapkeep; ln -s opt/bin/snapkeep link",
            machine.binary
        ));
        machine.binary = machine.path("link");
        machine.run("snapshot create app").exits(1).tells(&format!("put this release's snapkeep-linux-{other} beside"));

        let build = format!("{folder}/snapkeep-linux-{other}");
        machine.sh(&format!("cp opt/bin/snapkeep {build}; echo other >> {build}"));
        machine.ok("snapshot create app");

        machine.sh(&format!("cmp {build} \"$(find inside -type f)\""));
    }
}

#[test]
fn an_installed_helper_has_to_be_there_and_of_this_release() {
    let machine = reached_by(INSIDE);
    let (root, helper) = (machine.path("app"), machine.path("bin/helper"));
    let add = format!("source add named {root:?} --via env --helper {helper:?}");
    machine.run(&add).exits(1).tells("bin/helper does not run");
    install(&machine, "helper", "echo \"$2 ready 0.0.0/0\"");
    machine.run(&add).exits(1).tells("the helper is version 0.0.0/0");
    machine.sh(&format!("ln -sf {:?} bin/helper", machine.binary));
    machine.ok(&add);
    machine.ok("snapshot create named");
    assert_eq!(files_in(machine.path(".cache")).iter().filter(|path| path.contains("helper")).count(), 0);
}

#[test]
fn a_root_inside_has_to_be_absolute() {
    let machine = Machine::new();
    machine.run("source add pi --via env").exits(2).tells("absolute path inside");
    machine.configure("sources.app = { root = '~/app', via = 'env' }");
    machine.run("snapshot create app").exits(1).tells("absolute path inside");
}
