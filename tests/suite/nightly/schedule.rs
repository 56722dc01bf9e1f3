//! `schedule`, against stand-ins for `crontab`, `systemctl`, `loginctl` and `launchctl` that keep all in the test's home.

use super::configure;
use crate::support::{Machine, Run};

const THEIRS: &str = "MAILTO=me\n# 0 3 * * * old # installed by snapkeep\n*/5 * * * * echo 50\\% done";
const STORE: &str = r#"my 100% 'sto\%re' \\ "$HOME" `x`"#;
const CRONTAB: &str = r#"[ "$1" = - ] && exec cat > ~/crontab
[ -e ~/crontab ] && exec cat ~/crontab; echo "no crontab for you" >&2; exit 1"#;

/// A machine whose environment names an encrypted store with an awkward path.
fn machine() -> Machine {
    let mut machine = super::configured("", "");
    machine.stand_in("crontab", CRONTAB);
    machine.stand_in("systemctl", r#"echo "$*" >> ~/systemctl; [ ! -e ~/no-systemd ]"#);
    machine.stand_in("loginctl", "echo Linger=no");
    machine.stand_in("launchctl", "exit 1");
    machine.set("SNAPKEEP_STORE", STORE).set("SNAPKEEP_KEY_FILE", "the key");
    machine.ok("init --encrypt");
    machine
}

/// Runs a command as a scheduler would: from elsewhere, with next to no environment.
fn run_bare(machine: &Machine, command: &str) {
    let output = machine
        .program("/bin/sh")
        .env_clear()
        .env("PATH", "/usr/bin:/bin")
        .current_dir("/")
        .args(["-c", command])
        .output();
    let run = Run::of(command, output.unwrap()).exits(0);
    assert_eq!((&*run.stdout, &*run.stderr, machine.versions("notes")), ("", "", vec![1]));
}

#[test]
fn the_crontab_line_works_in_a_bare_environment_and_leaves_other_lines_alone() {
    let machine = machine();
    machine.write("crontab", THEIRS);
    machine.ok("schedule install --cron --at 1:15");
    machine.ok("schedule install --at 22:05").prints("22:05:00");

    let crontab = machine.read("crontab");
    let command = crontab.strip_prefix(&format!("{THEIRS}\n5 22 * * * ")).unwrap();
    assert_eq!(command.lines().count(), 1);
    assert!(!command.replace("\\%", "").contains('%') && !command.contains("\\\\"), "{command}");
    run_bare(&machine, &command.replace("\\%", "%"));
    machine.ok("status").prints("T22:05:00");
    machine.ok("schedule show").prints(command);

    machine.ok("schedule remove").prints("Removed");
    machine.ok("schedule remove").prints("No schedule");
    assert_eq!(machine.read("crontab"), format!("{THEIRS}\n"));
}

#[test]
fn a_crontab_that_cannot_be_read_is_not_replaced() {
    let mut machine = machine();
    machine.stand_in("crontab", r#"[ "$1" = - ] && exec cat > ~/crontab; echo "I/O error" >&2; exit 1"#);
    machine.run("schedule install --cron").exits(1).tells("I/O error");
    assert!(!machine.exists("crontab"));
}

#[test]
fn a_job_that_needs_what_only_the_shell_has_is_refused_now() {
    let mut machine = machine();
    configure(&machine, "on_failure = ['loginctl-of-mine']", "");
    machine.stand_in("loginctl-of-mine", "");
    machine.ok("backup-all --check");
    machine.run("schedule install --cron").exits(1).tells("loginctl-of-mine is missing");

    configure(&machine, "", "");
    machine.sh("mv notes away");
    machine.run("schedule install --cron").exits(1).tells("the root of notes does not exist");

    machine.sh("mv away notes");
    let password = machine.read("the key");
    machine.set("SNAPKEEP_KEY_FILE", "").set("SNAPKEEP_PASSWORD", password);
    machine.run("schedule install --cron").exits(1).tells("needs a key or password");
    assert!(!machine.exists("crontab"));
}

#[test]
fn a_timer_takes_the_place_of_the_crontab_line_and_catches_up_after_sleep() {
    let machine = machine();
    machine.write("no-systemd", "");
    assert_eq!(machine.json("schedule install")["installed"]["scheduler"], "cron");
    machine.run("schedule install --systemd").exits(1).tells("nothing was installed");
    assert!(!machine.exists(".config/systemd/user/snapkeep.timer") && !machine.read("crontab").is_empty());

    machine.sh("rm no-systemd");
    machine.ok("schedule install --systemd").tells("stops when you log out").prints("03:00:00\nPersistent=true");

    assert_eq!(machine.read("crontab"), "");
    assert!(machine.read("systemctl").contains("--user enable snapkeep.timer"));
    let service = machine.read(".config/systemd/user/snapkeep.service");
    let words = shlex::split(service.lines().find_map(|line| line.strip_prefix("ExecStart=")).unwrap()).unwrap();
    run_bare(&machine, &words[2].replace("%%", "%").replace("$$", "$"));
    machine.ok("schedule remove");
    assert!(!machine.exists(".config/systemd/user/snapkeep.service"));
}

/// As launchd does, it refuses to load an agent twice, or to unload one that it does not have.
const LAUNCHCTL: &str = r#"case $1:$2 in
print:gui/*/* | bootout:gui/*/*) [ -e ~/loaded ] && { [ "$1" = print ] || rm ~/loaded; } ;;
bootstrap:gui/*) [ ! -e ~/loaded ] && ! grep -q -f ~/refused "$3" && cp "$3" ~/loaded ;;
print:gui/* | enable:gui/*/*) ;;
*) exit 64 ;;
esac"#;

const AGENT: &str = "Library/LaunchAgents/snapkeep.backup-all.plist";

fn with_launchd() -> Machine {
    let mut machine = machine();
    machine.write("no-systemd", "");
    machine.write("refused", "");
    machine.stand_in("launchctl", LAUNCHCTL);
    machine
}

/// The agent that launchd has, as Python reads it.
fn loaded_agent(machine: &Machine) -> serde_json::Value {
    machine.sh("python3 -c 'import json, plistlib; print(json.dumps(plistlib.load(open(\"loaded\", \"rb\"))))'").json()
}

#[test]
fn where_launchd_runs_it_gets_an_agent_that_works_in_a_bare_environment() {
    let mut machine = with_launchd();
    machine.sh("mv 'the key' '<the> &amp; key'");
    machine.set("SNAPKEEP_KEY_FILE", "<the> &amp; key");
    machine.sh(&format!("mkdir a=b; cp {:?} a=b/snapkeep", machine.binary));
    machine.binary = machine.path("a=b/snapkeep");

    machine.ok("schedule install --at 1:15 --every 12h").tells("Full Disk Access");

    let agent = loaded_agent(&machine);
    let calendar = serde_json::json!([{"Hour": 1, "Minute": 15}, {"Hour": 13, "Minute": 15}]);
    assert_eq!(agent["StartCalendarInterval"], calendar);
    assert!(agent["StandardErrorPath"].as_str().unwrap().ends_with(".local/state/snapkeep/launchd.log"));
    run_bare(&machine, agent["ProgramArguments"][2].as_str().unwrap());
    let installed = &machine.json("schedule show")["installed"];
    assert_eq!((&installed["scheduler"], &installed["every_minutes"]), (&"launchd".into(), &720.into()));

    machine.ok("schedule remove").prints("Removed");
    assert!(!machine.exists("loaded") && !machine.exists(AGENT));
}

#[test]
fn an_agent_that_launchd_refuses_leaves_the_earlier_schedule_running() {
    let machine = with_launchd();
    machine.ok("schedule install --cron");
    machine.write("refused", "<integer>22<");
    machine.run("schedule install --launchd --at 22:00").exits(1).tells("nothing was installed");
    assert!(!machine.exists(AGENT) && !machine.read("crontab").is_empty());

    machine.ok("schedule install --launchd --at 4:00");
    assert_eq!(machine.read("crontab"), "");
    machine.run("schedule install --at 22:00").exits(1).tells("nothing was installed");
    assert_eq!(loaded_agent(&machine)["StartCalendarInterval"][0]["Hour"], 4);
    assert_eq!(machine.read(AGENT), machine.read("loaded"));

    machine.ok("schedule install --cron");
    assert!(!machine.exists("loaded") && !machine.exists(AGENT));
}

#[test]
#[ignore = "needs systemd-analyze"]
fn systemd_finds_no_fault_in_the_units() {
    let machine = machine();
    machine.ok("schedule install --systemd");
    let run = machine.sh("XDG_RUNTIME_DIR=~ systemd-analyze --user verify .config/systemd/user/snapkeep.*");
    assert!(!run.stderr.contains("snapkeep."), "{}", run.stderr);
}

#[test]
fn a_path_that_exists_only_once_is_not_scheduled() {
    let machine = machine();
    for flag in ["--key-file /dev/stdin", "--password-command 'cat /dev/fd/63'", "--store /dev/fd/3"] {
        machine.run(&format!("schedule install --cron {flag}")).exits(2).tells("exists only for this command");
    }
    assert!(!machine.exists("crontab"));
}

#[test]
fn a_job_can_run_more_often_than_daily_in_even_steps() {
    let machine = machine();
    for (flags, fields) in
        [("--every 1h --at 3:20", "20 * "), ("--every 6h", "0 3,9,15,21 "), ("--every 20m", "0,20,40 * ")]
    {
        machine.ok(&format!("schedule install --cron {flags}"));
        assert!(machine.read("crontab").starts_with(&format!("{fields}* * * ")), "{}", machine.read("crontab"));
    }
    assert_eq!(machine.json("schedule show")["installed"]["every_minutes"], 20);
    for uneven in ["7m", "5h", "90s", "48h", "0m"] {
        machine.run(&format!("schedule install --every {uneven}")).exits(2);
    }

    machine.ok("schedule install --systemd --every 12h").prints("03,15:00");
    assert!(machine.read(".config/systemd/user/snapkeep.service").contains("--wait-for-network"));
}
