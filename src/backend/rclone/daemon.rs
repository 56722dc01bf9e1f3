//! The `rclone rcd` process of one store. It listens on loopback, under a password that only this process knows, and
//! ends when this process does, however that ends.

use std::process::ChildStdin;
use std::time::Duration;

use crate::backend::attempt::Attempt;
use crate::backend::deadline::Deadline;
use crate::base::error::{Error, ErrorKind, describe};
use crate::os::{ChildProcess, Program, System};

/// rclone does not watch its input. So a second shell does, and then ends the process group, which holds only the two.
const UNTIL_INPUT_ENDS: &str = r#"exec 3<&0; (read -r _ <&3; kill 0) >/dev/null 2>&1 & exec "$@" </dev/null 3<&-"#;

const COMMAND: [&str; 6] =
    ["rclone", "rcd", "--rc-serve", "--rc-addr=127.0.0.1:0", "--ask-password=false", "--use-server-modtime"];

/// These would keep rclone from telling us its port, let others in without the password, have it pass over files, or
/// have it store an upload that broke off.
const UNWANTED_VARIABLES: &[&str] = &[
    "RCLONE_DRY_RUN",
    "RCLONE_INTERACTIVE",
    "RCLONE_IGNORE_EXISTING",
    "RCLONE_SIZE_ONLY",
    "RCLONE_UPDATE",
    "RCLONE_MAX_AGE",
    "RCLONE_MIN_AGE",
    "RCLONE_MAX_SIZE",
    "RCLONE_MIN_SIZE",
    "RCLONE_MAX_DEPTH",
    "RCLONE_EXCLUDE",
    "RCLONE_EXCLUDE_FROM",
    "RCLONE_INCLUDE",
    "RCLONE_INCLUDE_FROM",
    "RCLONE_FILTER",
    "RCLONE_FILTER_FROM",
    "RCLONE_FILES_FROM",
    "RCLONE_QUIET",
    "RCLONE_VERBOSE",
    "RCLONE_LOG_FILE",
    "RCLONE_LOG_LEVEL",
    "RCLONE_SYSLOG",
    "RCLONE_RC_ADDR",
    "RCLONE_RC_NO_AUTH",
    "RCLONE_STREAMING_UPLOAD_CUTOFF",
];

const LOOPBACK: &str = "http://127.0.0.1:";
pub(super) const USER: &str = "snapkeep";

const POLL_INTERVAL: Duration = Duration::from_millis(2);

pub(super) struct Daemon {
    pub url: String,
    pub password: String,
    /// Closing it ends the process, so it is dropped first.
    _input: ChildStdin,
    process: ChildProcess,
}

impl Daemon {
    pub fn start(system: &System, deadline: &Deadline) -> Attempt<Self> {
        let password = hex::encode(system.random_bytes::<16>());
        let argv = [&["sh", "-c", UNTIL_INPUT_ENDS, "sh"][..], &COMMAND].concat();
        let mut program =
            Program::new(&argv).own_session().env("RCLONE_RC_USER", USER).env("RCLONE_RC_PASS", &password);
        for name in UNWANTED_VARIABLES {
            program = program.without_env(name);
        }
        let (mut process, input, _output) = program.converse().map_err(|cause| not_started(&describe(&cause)))?;
        loop {
            if let Some(port) = process.stderr_so_far().as_deref().and_then(port_in) {
                return Ok(Self { url: format!("{LOOPBACK}{port}"), password, _input: input, process });
            }
            if process.has_ended() {
                return Err(not_started(&process.stderr_tail().unwrap_or_default()).into());
            }
            deadline.check()?;
            std::thread::sleep(POLL_INTERVAL);
        }
    }

    pub fn has_ended(&mut self) -> bool {
        self.process.has_ended()
    }
}

/// The port in the line with which rclone says that it is serving.
pub(super) fn port_in(printed: &str) -> Option<u16> {
    let (_, rest) = printed.split_once(LOOPBACK)?;
    rest.split_once('/')?.0.parse().ok()
}

fn not_started(cause: &str) -> Error {
    Error::new(ErrorKind::Unsupported, format!("rclone did not start: {cause}")).with_hint(
        "rclone has to be on the PATH; if its config is encrypted, set RCLONE_CONFIG_PASS or RCLONE_PASSWORD_COMMAND",
    )
}
