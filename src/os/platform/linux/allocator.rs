//! Tuning glibc's allocator. The static build has another, which needs none.

/// Makes buffers that are larger than any block go straight back to the system when they are freed.
///
/// Left alone, glibc raises its threshold for that to the size of each such buffer that is freed, up to 32 MiB.
/// Every thread's heap then keeps up to twice that much unused memory.
pub(crate) fn return_large_buffers() {
    #[cfg(target_env = "gnu")]
    {
        const LARGE: i32 = 6 << 20;
        // SAFETY: the calls take two integers, and touch no memory of ours.
        #[expect(unsafe_code)]
        unsafe {
            libc::mallopt(libc::M_MMAP_THRESHOLD, LARGE);
            libc::mallopt(libc::M_TRIM_THRESHOLD, 2 * LARGE);
        }
    }
}

/// Has all threads allocate from one heap. Call it before any thread is started.
///
/// Where threads fill one cache in turn, each one's own heap would otherwise grow towards the size of the whole cache.
pub(crate) fn share_one_heap() {
    #[cfg(target_env = "gnu")]
    // SAFETY: the call takes two integers, and touches no memory of ours.
    #[expect(unsafe_code)]
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
}

/// glibc reserves 64 MiB of address space for each thread that allocates. Under a limit on address space,
/// this lets those reserves take a quarter of it, and has further threads share them.
pub(crate) fn fit_allocator_to_address_limit() {
    #[cfg(target_env = "gnu")]
    if let Some(limit) = rustix::process::getrlimit(rustix::process::Resource::As).current {
        const ARENA: u64 = 64 << 20;
        // glibc itself makes no more than this on 128 cores.
        const MAX_ARENAS: u64 = 1024;
        let arenas = (limit / 4 / ARENA).clamp(1, MAX_ARENAS);
        // SAFETY: the call takes two integers, and touches no memory of ours.
        #[expect(unsafe_code)]
        unsafe {
            libc::mallopt(libc::M_ARENA_MAX, arenas as i32);
        }
    }
}
