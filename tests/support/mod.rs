//! What the stories are told with: a machine of one's own, pictures of directories, servers and a proxy.

pub mod homes;
pub mod image;
pub mod machine;
pub mod proxy;
pub mod servers;
pub mod writer;

pub use image::{Image, image, noise, prose};
pub use machine::{Machine, Run};
