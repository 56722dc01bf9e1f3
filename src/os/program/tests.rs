//! Tests with real programs. A program that must not finish sleeps for longer than any test may take.

use std::io::{Read, Write};
use std::time::Duration;

use rustix::process::{Pid, Signal, getpgrp, kill_process};

use super::builder::Program;
use super::pipes::MAX_OUTPUT;
use crate::base::error::ErrorKind;
use crate::os::System;

const AMPLE: Duration = Duration::from_secs(600);

fn shell(script: &str) -> Program {
    Program::new(&["sh", "-c", script]).shown_as("it")
}

fn text_of(program: Program) -> String {
    String::from_utf8(program.output(AMPLE, &System::real()).unwrap().to_vec()).unwrap()
}

fn wait_until(mut condition: impl FnMut() -> bool) {
    let started = std::time::Instant::now();
    while !condition() {
        assert!(started.elapsed() < AMPLE);
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// A killed process stays as a zombie until something reaps it.
fn is_running(pid: &str) -> bool {
    let state = std::process::Command::new("ps").args(["-o", "stat=", "-p", pid]).output().unwrap().stdout;
    state.trim_ascii().first().is_some_and(|letter| *letter != b'Z')
}

#[test]
fn a_program_gets_its_input_variables_and_directory() {
    let program = shell("cat; echo \" $ONE ${TWO-unset} $(pwd)\"").input("given").current_dir("/");
    assert_eq!(text_of(program.env("ONE", "1").env("TWO", "2").without_env("TWO")), "given 1 unset /\n");
}

#[test]
fn a_failed_run_quotes_the_end_of_both_streams() {
    let error = Program::new(&["sh", "-c", "echo a; echo b >&2; exit 3"]).run(AMPLE, &System::real()).unwrap_err();
    assert_eq!(error.to_string(), "`sh -c 'echo a; echo b >&2; exit 3'` failed (exit status: 3): a b");
    let error = shell("seq 100000; exit 1").run(AMPLE, &System::real()).unwrap_err().to_string();
    assert!(error.ends_with("99999 100000") && error.len() < 3000, "{error}");
}

#[test]
fn a_failure_never_quotes_the_output_that_was_asked_for() {
    let error = shell("echo secret; echo locked >&2; exit 1").output(AMPLE, &System::real()).unwrap_err();
    assert_eq!((error.kind(), error.to_string().as_str()), (ErrorKind::Io, "it failed (exit status: 1): locked"));
}

#[test]
fn a_missing_program_is_reported() {
    let missing = Program::new(&["/no/such/program"]);
    assert_eq!(missing.output(AMPLE, &System::real()).unwrap_err().kind(), ErrorKind::NotFound);
    assert!(missing.run(AMPLE, &System::real()).unwrap_err().to_string().contains("cannot start"));
    assert!(Program::new(&[""; 0]).run(AMPLE, &System::real()).is_err());
}

#[test]
fn output_may_fill_both_pipes_but_not_pass_the_limit() {
    let output = text_of(shell(&format!("seq 100000 >&2; head -c {MAX_OUTPUT} /dev/zero")));
    assert_eq!(output.len(), MAX_OUTPUT);
    let error = shell("yes").output(AMPLE, &System::real()).unwrap_err();
    assert!(error.to_string().contains("printed more than"), "{error}");
}

#[test]
fn a_program_that_hangs_times_out() {
    let timeout = Duration::from_millis(20);
    let hanging = || shell("exec sleep 100000");
    for program in [hanging(), hanging().keep_terminal(), hanging().own_session()] {
        let errors = [program.run(timeout, &System::real()), program.output(timeout, &System::real()).map(drop)];
        for error in errors.map(Result::unwrap_err) {
            assert_eq!((error.kind(), error.to_string().as_str()), (ErrorKind::Io, "it timed out after 20ms"));
        }
    }
}

#[test]
fn cancelling_kills_the_program_and_what_it_started() {
    let dir = tempfile::tempdir().unwrap();
    let pid_file = dir.path().join("pid");
    let system = System::real();
    let program = shell("sleep 100000 & echo $! > new; mv new pid; wait").current_dir(dir.path());
    std::thread::scope(|scope| {
        let running = scope.spawn(|| program.output(AMPLE, &system));
        wait_until(|| pid_file.exists());
        system.interrupt.cancel();
        assert_eq!(running.join().unwrap().unwrap_err().kind(), ErrorKind::Interrupted);
    });
    let grandchild = std::fs::read_to_string(pid_file).unwrap();
    wait_until(|| !is_running(grandchild.trim()));
}

#[test]
fn a_process_that_is_left_running_with_standard_error_holds_nothing_up() {
    let grandchild = text_of(shell("sleep 100000 >/dev/null & printf %s $!"));
    assert!(is_running(&grandchild));
    kill_process(Pid::from_raw(grandchild.parse().unwrap()).unwrap(), Signal::KILL).unwrap();
}

#[test]
fn output_is_read_to_its_end_although_the_program_has_exited() {
    // The second half is printed only once the shell is gone.
    let script = "printf first; (while kill -0 $$ 2>/dev/null; do sleep 0.01; done; printf ' second') &";
    assert_eq!(text_of(shell(script)), "first second");
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "needs /proc")]
fn only_a_program_that_keeps_the_terminal_stays_in_our_group() {
    let group = || shell("cut -d ' ' -f 5 /proc/$$/stat");
    let ours = format!("{}\n", getpgrp().as_raw_nonzero());
    assert_eq!(text_of(group().keep_terminal()) == ours, super::terminal::SavedTerminal::open().is_some());
    assert_ne!(text_of(group()), ours);
    assert_eq!(text_of(shell("[ $(cut -d ' ' -f 6 /proc/$$/stat) = $$ ] && echo leader").own_session()), "leader\n");
}

#[test]
fn a_conversation_can_outlast_ctrl_c() {
    let (_child, mut input, mut output) = shell("kill -INT $$; cat").ignore_ctrl_c().converse().unwrap();
    input.write_all(b"hello").unwrap();
    drop(input);
    let mut answer = String::new();
    output.read_to_string(&mut answer).unwrap();
    assert_eq!(answer, "hello");
}
