//! snapkeep on a real terminal, with someone who answers its questions.

use std::io::{Read, Write};
use std::process::Stdio;

use super::{Machine, Run};

/// Waits for each prompt in turn, and types its keys. All that the terminal showed is in `stdout`.
pub fn converse(machine: &Machine, arguments: &str, answers: &[(&str, &str)]) -> Run {
    let line = format!("exec {} {arguments}", shlex::try_quote(machine.binary.to_str().unwrap()).unwrap());
    // The limit only keeps an unexpected question from being a hang.
    let mut script = machine.program("timeout");
    script.args(["--foreground", "200", "script"]);
    if cfg!(target_os = "macos") {
        script.args(["-q", "/dev/null", "sh", "-c", &line]);
    } else {
        script.args(["--quiet", "--return", "--command", &line, "/dev/null"]);
    }
    let mut child = script.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut keyboard = child.stdin.take().unwrap();
    let (mut shown, mut byte) = (Vec::new(), [0]);
    for (prompt, keys) in answers {
        let start = shown.len();
        while !shown[start..].ends_with(prompt.as_bytes()) {
            let read = child.stdout.as_mut().unwrap().read_exact(&mut byte);
            read.unwrap_or_else(|_| panic!("it never asked {prompt:?}: {}", String::from_utf8_lossy(&shown)));
            shown.extend(byte);
        }
        keyboard.write_all(keys.as_bytes()).unwrap();
    }
    let mut output = child.wait_with_output().unwrap();
    output.stdout.splice(..0, shown);
    Run::of(arguments, output)
}
