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

/// Until then, the stat cache does not vouch for a file.
pub fn let_files_settle() {
    std::thread::sleep(std::time::Duration::from_millis(2100));
}
