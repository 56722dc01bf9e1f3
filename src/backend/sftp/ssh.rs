//! The `ssh` process that carries a session.

use std::os::unix::process::CommandExt;
use std::process::{ChildStdin, ChildStdout, Command};

use crate::backend::Access;
use crate::backend::address::Login;
use crate::base::error::{Error, ErrorKind, Result, describe};
use crate::base::remedy::Remedy;
use crate::base::text::escape;
use crate::os::ChildProcess;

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
    let mut command = command(login, access);
    ChildProcess::start(&mut command).map_err(|cause| {
        let program = escape(command.get_program().as_encoded_bytes());
        Error::new(ErrorKind::Io, format!("cannot run {program}: {}", describe(&cause))).with_remedy(Remedy::InstallSsh)
    })
}

fn command(login: &Login, access: &Access) -> Command {
    let mut words = access.ssh_command.iter().flatten();
    let mut command = Command::new(words.next().map_or("ssh", String::as_str));
    // The first value of an option wins, so the user's come before ours.
    command.args(words).args(OPTIONS).args(access.batch.then_some("-oBatchMode=yes"));
    if let Some(user) = &login.user {
        command.args(["-l", user]);
    }
    if let Some(port) = login.port {
        command.args(["-p", &port.to_string()]);
    }
    command.args(["-s", "--", &login.host, "sftp"]);
    // To prompt, ssh must stay in the terminal's process group, where Ctrl-C reaches it too. It keeps
    // ignoring a signal that was ignored when it started, so the connection lasts for the rollback.
    // SAFETY: `signal` may be called between fork and exec, and touches no memory of ours.
    #[expect(unsafe_code)]
    unsafe {
        command.pre_exec(|| {
            libc::signal(libc::SIGINT, libc::SIG_IGN);
            Ok(())
        });
    }
    command
}
