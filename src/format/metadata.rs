//! Times and extended attributes, as every record holds them.

use serde::{Deserialize, Serialize};

const NANOS_PER_SECOND: i128 = 1_000_000_000;

/// A file time: seconds since 1970, which may be negative, and nanoseconds after that.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Time {
    pub seconds: i64,
    pub nanos: u32,
}

impl From<jiff::Timestamp> for Time {
    fn from(time: jiff::Timestamp) -> Self {
        let nanos = time.as_nanosecond();
        Self { seconds: nanos.div_euclid(NANOS_PER_SECOND) as i64, nanos: nanos.rem_euclid(NANOS_PER_SECOND) as u32 }
    }
}

impl Time {
    pub fn minus(self, duration: std::time::Duration) -> Self {
        self.timestamp().saturating_sub(duration).map_or(self, Self::from)
    }

    /// The same moment, or the nearest one within the years -9999 to 9999.
    pub fn timestamp(self) -> jiff::Timestamp {
        let nearest = if self.seconds < 0 { jiff::Timestamp::MIN } else { jiff::Timestamp::MAX };
        jiff::Timestamp::from_nanosecond(i128::from(self.seconds) * NANOS_PER_SECOND + i128::from(self.nanos))
            .unwrap_or(nearest)
    }
}

/// An extended attribute of a file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Xattr {
    #[serde(with = "serde_bytes")]
    pub name: Vec<u8>,
    #[serde(with = "serde_bytes")]
    pub value: Vec<u8>,
}

impl Xattr {
    /// The kernel's security module labels new files itself, by the policy of this machine.
    pub fn is_label(&self) -> bool {
        self.name == b"security.selinux"
    }

    /// It gives privileges to whoever runs the file, as set-uid does.
    pub fn is_capability(&self) -> bool {
        self.name == b"security.capability"
    }
}
