//! What the stories are told with: a machine of one's own, pictures of directories, servers and a proxy.

pub mod agents;
pub mod homes;
pub mod image;
pub mod machine;
pub mod proxy;
pub mod servers;
pub mod terminal;
pub mod writer;

pub use image::{Image, image, noise, prose};
pub use machine::{Machine, Run};

/// For a name: a byte that is no UTF-8, unless the filesystem takes none.
pub const STRAY_BYTE: &[u8] = if cfg!(target_os = "macos") { b"_" } else { b"\xe9" };

/// Where the tests' scripts find their programs. They are written for GNU's, which on a Mac come from Homebrew.
pub const SYSTEM_PATH: &str = if cfg!(target_os = "macos") {
    concat!(
        "/opt/homebrew/opt/coreutils/libexec/gnubin:/opt/homebrew/opt/findutils/libexec/gnubin:",
        "/opt/homebrew/opt/gnu-sed/libexec/gnubin:/opt/homebrew/opt/gnu-tar/libexec/gnubin:",
        "/opt/homebrew/opt/grep/libexec/gnubin:/opt/homebrew/bin:/usr/bin:/bin"
    )
} else {
    "/usr/bin:/bin"
};

/// Until then, the stat cache does not vouch for a file.
pub fn let_files_settle() {
    std::thread::sleep(std::time::Duration::from_millis(2100));
}
