//! The `ssh` process that carries a session.

use std::process::{ChildStdin, ChildStdout};

use crate::backend::access::Access;
use crate::backend::address::Login;
use crate::base::error::{Error, ErrorKind, Result, describe};
use crate::base::remedy::Remedy;
use crate::base::text::escape;
use crate::os::{ChildProcess, Program};

/// A session needs no terminal and forwards nothing, whatever the user's configuration asks of logins.
const OPTIONS: [&str; 7] = [
    "-T",
    "-x",
    "-a",
    "-oClearAllForwardings=yes",
    "-oPermitLocalCommand=no",
    "-oRemoteCommand=none",
    "-oConnectTimeout=30",
];

pub(super) fn start(login: &Login, access: &Access) -> Result<(ChildProcess, ChildStdin, ChildStdout)> {
    let argv = command_line(login, access);
    // To prompt, ssh must stay in the terminal's process group, where Ctrl-C reaches it too. It keeps
    // ignoring a signal that was ignored when it started, so the connection lasts for the rollback.
    Program::new(&argv).ignore_ctrl_c().converse().map_err(|cause| {
        let message = format!("cannot run {}: {}", escape(&argv[0]), describe(&cause));
        Error::new(ErrorKind::Io, message).with_cause(&cause).with_remedy(Remedy::InstallSsh)
    })
}

fn command_line(login: &Login, access: &Access) -> Vec<String> {
    let mut argv = access.ssh_command.clone().unwrap_or_default();
    if argv.is_empty() {
        argv.push("ssh".to_owned());
    }
    // The first value of an option wins, so the user's come before ours.
    argv.extend(OPTIONS.map(String::from));
    if access.batch {
        argv.push("-oBatchMode=yes".to_owned());
    }
    if let Some(user) = &login.user {
        argv.extend(["-l".to_owned(), user.clone()]);
    }
    if let Some(port) = login.port {
        argv.extend(["-p".to_owned(), port.to_string()]);
    }
    argv.extend(["-s", "--", &login.host, "sftp"].map(String::from));
    argv
}
