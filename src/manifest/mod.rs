//! Rules, accepted keys and profiles. Nothing here does I/O.
