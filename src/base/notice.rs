//! What a call has to say that is neither its result nor its failure.

use std::fmt;

/// Something that was done on the user's behalf, or that may need their attention.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Notice {
    /// What it is about, for programs.
    pub topic: Topic,
    /// Whether it may need attention. Otherwise it only informs.
    pub is_warning: bool,
    /// One sentence, safe to print on a terminal.
    pub message: String,
}

/// What a [`Notice`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Topic {
    /// Another host's snapshots were used, since this host has none.
    OtherHost,
    /// A source's entry in the config, or its root.
    Source,
    /// An exclude pattern that may match nothing, or an exclude file that is missing.
    Exclude,
    /// An interrupted restore was rolled back, or could not be, or its rollback kept a file under another name.
    Rollback,
    /// The store is damaged, and the call went on without the damaged part.
    Damage,
    /// A key, a password or a credential: one was made, is not used, or is not saved.
    Key,
    /// The schedule of the nightly job.
    Schedule,
    /// The store's disk is full, and room is being made.
    Space,
    /// Which checkpoints or which source a directory stands for, or how a project is watched.
    Project,
    /// Who may write a store, what its place can promise, or that its disk is away.
    Store,
    /// A path that could not be read when its snapshot was made, and that a listing therefore lacks.
    Gap,
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}
