//! What every fuzz target shares. Each runs the entry of `snapkeep::testing::fuzz::TARGETS` that has its name.

use std::alloc::{GlobalAlloc, Layout, System};
use std::path::Path;

use snapkeep::testing::fuzz::{TARGETS, Target};

/// A little above the limit on one decoded block.
const LARGEST_ALLOCATION: usize = 65 << 20;

/// libFuzzer sees allocations only through a sanitizer, which stable Rust lacks.
struct Capped;

// SAFETY: it passes each call on to the system's allocator, or reports failure.
unsafe impl GlobalAlloc for Capped {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if layout.size() > LARGEST_ALLOCATION { std::process::abort() } else { unsafe { System.alloc(layout) } }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Capped = Capped;

pub fn named(name: &str) -> &'static Target {
    TARGETS.iter().find(|target| target.name == name).expect("a binary is named after its target")
}

/// Keeps the work on this thread, and puts a valid input in the corpus.
pub fn prepare(target: &Target) {
    rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global().unwrap();
    let corpus = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus").join(target.name);
    std::fs::create_dir_all(&corpus).unwrap();
    std::fs::write(corpus.join("sample"), (target.sample)()).unwrap();
}

#[macro_export]
macro_rules! target {
    () => {
        libfuzzer_sys::fuzz_target!(init: $crate::prepare($crate::named(env!("CARGO_BIN_NAME"))), |input: &[u8]| {
            let _ = ($crate::named(env!("CARGO_BIN_NAME")).run)(input);
        });
    };
}
