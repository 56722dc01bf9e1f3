//! What only the snapkeep command needs, since it has its process to itself. It promises nothing.

use std::fs::File;
use std::io;
use std::path::Path;

use crate::os::{self, System};
use crate::root::{self, Scratch};

/// Raises the limit on open files, tunes the allocator, and skips the care for an embedding program's own databases.
pub fn dedicate() {
    os::dedicate_process();
    os::return_large_buffers();
}

/// The program that is running, even if its file has been replaced since.
pub fn own_program() -> &'static Path {
    os::own_program()
}

/// The name under which a program is kept inside a sandbox.
pub fn hash_of_program(path: &Path) -> io::Result<String> {
    root::hash_of_program(path)
}

/// Is the far end of `via` until the input ends. `place` is a private directory outside the root, or empty.
pub fn serve_root(input: File, output: File, mark: &str, place: &Path) -> io::Result<()> {
    os::dedicate_process();
    os::widen_pipe(&input);
    os::widen_pipe(&output);
    let scratch = if place.is_absolute() { Scratch(vec![place.join("scratch")]) } else { Scratch::default() };
    root::serve(input, output, mark, scratch, &System::real())
}
