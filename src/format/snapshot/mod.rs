//! The objects of a snapshot.
