//! Keeping a store small and sound: retention, gc, verify and repair.

mod retention;

pub(crate) use retention::Retention;
