//! The journal of a restore in place.
