//! The store's own files.
