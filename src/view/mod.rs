//! A store as one read-only tree of numbered inodes, which is what a filesystem needs.
//!
//! [`Call::view`](crate::Call::view) opens a [`View`]. Its root has a directory for each source, and that has one for
//! each snapshot, with a symbolic link for `latest` and for each name.
//!
//! ```
//! use snapkeep::options::ViewOptions;
//! use snapkeep::view::Inode;
//!
//! # let home = tempfile::tempdir()?;
//! # let notes = home.path().join("notes");
//! # std::fs::create_dir(&notes)?;
//! # std::fs::write(notes.join("todo.txt"), "milk")?;
//! # let mut client = snapkeep::Client::new(home.path())?;
//! # client.add_source("notes", &notes, None)?;
//! # client.create("notes")?;
//! let view = client.call().view(&ViewOptions::default())?;
//! let mut inode = Inode::ROOT;
//! for name in ["notes", "v1", "todo.txt"] {
//!     inode = view.lookup(inode, name.as_ref())?.expect("it was saved").inode;
//! }
//! let mut bytes = [0; 100];
//! let length = view.read_at(inode, 0, &mut bytes)?;
//! assert_eq!(&bytes[..length], b"milk");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod cache;
mod catalog;
mod directories;
mod files;
mod handle;
mod hard_links;
mod inode;
mod journals;
mod layout;
mod log_follower;
mod mount_point;
mod numbering;
mod snapshots;
mod status;

pub use handle::{View, ViewOptions};
pub use inode::Inode;
pub(crate) use mount_point::check_mount_point;
pub use status::{Cursor, DirEntry, ExtendedAttribute, Kind, Status};

pub use crate::os::MOUNT_NAME;
