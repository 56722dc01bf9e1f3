//! `snapkeep helper`: the far end of `--via`. It is not for users, and looks at no setting, config or home.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use signal_hook::consts::SIGXFSZ;

use crate::base::error::describe;
use crate::os::System;
use crate::root::{Scratch, hash_of_program, serve};

/// `None` unless the process was started as a helper.
pub(super) fn intercept() -> Option<ExitCode> {
    let outcome = match &std::env::args_os().collect::<Vec<_>>()[..] {
        [program, word, flag] if word == "helper" && flag == "--hash" => {
            hash_of_program(program.as_ref()).and_then(|hash| writeln!(io::stdout(), "{hash}"))
        }
        [_, word, mark, place] if word == "helper" => run(mark, place.as_ref()),
        _ => return None,
    };
    Some(outcome.map_or_else(
        |cause| {
            let _ = writeln!(io::stderr(), "snapkeep helper: {}", describe(&cause));
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    ))
}

/// `place` is a private directory outside the root, or empty if there is none.
fn run(mark: &OsString, place: &Path) -> io::Result<()> {
    crate::os::raise_open_file_limit();
    crate::os::fit_allocator_to_address_limit();
    // A limit on file size then fails the write, and does not kill us.
    signal_hook::flag::register(SIGXFSZ, Arc::new(AtomicBool::new(false)))?;
    let input = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    let output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    crate::os::widen_pipe(&input);
    crate::os::widen_pipe(&output);
    let scratch = Scratch(place.is_absolute().then(|| place.join("scratch")).into_iter().collect());
    serve(input, output, &mark.to_string_lossy(), scratch, &System::real())
}
