//! The raw questions to the kernel about processes. The structures and numbers are those of `<sys/proc_info.h>`.
//!
//! Each fails for a process that has ended, and most do for another user's.

use std::ffi::{c_char, c_int, c_void};
use std::io;
use std::mem::MaybeUninit;

use libc::{proc_bsdshortinfo, proc_fdinfo, proc_regionwithpathinfo};

const PROC_PIDFDVNODEINFO: c_int = 1;

/// Unlike the public `PROC_PIDREGIONPATHINFO`, it passes over what is no file, and counts no pages. XNU declares it in
/// `proc_info_private.h`.
const PROC_PIDREGIONPATHINFO2: c_int = 22;

/// Room for the processes or descriptors that are added between asking for the size of a list and for the list.
const SPARE_ITEMS: usize = 256;

/// `ARG_MAX`. The kernel refuses a larger buffer, and with a smaller one it may leave out the beginning.
const MAX_START_BLOCK: usize = 1 << 20;

/// `struct vnode_fdinfo`.
#[repr(C)]
pub(super) struct VnodeDescriptor {
    pub open_flags: u32,
    _status: u32,
    _offset: i64,
    _type: i32,
    _guard_flags: u32,
    pub vnode: libc::vnode_info,
}

/// The bytes of a fixed array, up to its first NUL.
pub(super) fn text_of(letters: &[c_char]) -> Vec<u8> {
    letters.iter().take_while(|letter| **letter != 0).map(|letter| *letter as u8).collect()
}

#[expect(unsafe_code)]
pub(super) fn process_ids() -> io::Result<Vec<i32>> {
    // SAFETY: the call writes at most `size` bytes of ids, and counts the ids.
    unsafe { list(|buffer, size| libc::proc_listallpids(buffer, size) * size_of::<i32>() as c_int) }
}

#[expect(unsafe_code)]
pub(super) fn summary(process: i32) -> io::Result<proc_bsdshortinfo> {
    // SAFETY: this flavour writes this structure.
    unsafe { one(|buffer, size| libc::proc_pidinfo(process, libc::PROC_PIDT_SHORTBSDINFO, 0, buffer, size)) }
}

#[expect(unsafe_code)]
pub(super) fn descriptors(process: i32) -> io::Result<Vec<proc_fdinfo>> {
    // SAFETY: this flavour writes at most `size` bytes of these structures.
    unsafe { list(|buffer, size| libc::proc_pidinfo(process, libc::PROC_PIDLISTFDS, 0, buffer, size)) }
}

#[expect(unsafe_code)]
pub(super) fn vnode_descriptor(process: i32, fd: i32) -> io::Result<VnodeDescriptor> {
    // SAFETY: this flavour writes this structure.
    unsafe { one(|buffer, size| libc::proc_pidfdinfo(process, fd, PROC_PIDFDVNODEINFO, buffer, size)) }
}

/// The first mapping of a file that ends after `address`. It fails after the last.
#[expect(unsafe_code)]
pub(super) fn next_mapping(process: i32, address: u64) -> io::Result<proc_regionwithpathinfo> {
    // SAFETY: this flavour writes this structure.
    unsafe { one(|buffer, size| libc::proc_pidinfo(process, PROC_PIDREGIONPATHINFO2, address, buffer, size)) }
}

/// The process's arguments and environment, as `start_block.rs` reads them.
pub(super) fn start_block(process: i32) -> io::Result<Vec<u8>> {
    let mut name = [libc::CTL_KERN, libc::KERN_PROCARGS2, process];
    let mut block = vec![0_u8; MAX_START_BLOCK];
    let mut size = block.len();
    // SAFETY: the name has three parts, and the kernel writes at most `size` bytes.
    #[expect(unsafe_code)]
    let outcome = unsafe {
        libc::sysctl(name.as_mut_ptr(), 3, block.as_mut_ptr().cast(), &raw mut size, std::ptr::null_mut(), 0)
    };
    if outcome != 0 {
        return Err(io::Error::last_os_error());
    }
    block.truncate(size);
    Ok(block)
}

/// # Safety
///
/// `ask` has to write one valid `T` at most, and return how many bytes it wrote.
#[expect(unsafe_code)]
unsafe fn one<T>(ask: impl Fn(*mut c_void, c_int) -> c_int) -> io::Result<T> {
    let mut answer = MaybeUninit::<T>::zeroed();
    let size = size_of::<T>() as c_int;
    if ask(answer.as_mut_ptr().cast(), size) != size {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: all of it has been written.
    Ok(unsafe { answer.assume_init() })
}

/// # Safety
///
/// Without a buffer, `ask` has to return the size of the list in bytes. With one, it has to write valid `T`s within
/// it, and return how many bytes it wrote.
#[expect(unsafe_code)]
unsafe fn list<T>(ask: impl Fn(*mut c_void, c_int) -> c_int) -> io::Result<Vec<T>> {
    let items_in =
        |bytes: c_int| if bytes > 0 { Ok(bytes as usize / size_of::<T>()) } else { Err(io::Error::last_os_error()) };
    let room = items_in(ask(std::ptr::null_mut(), 0))? + SPARE_ITEMS;
    let mut items = Vec::<T>::with_capacity(room);
    let count = items_in(ask(items.as_mut_ptr().cast(), (room * size_of::<T>()) as c_int))?;
    // SAFETY: so many have been written.
    unsafe { items.set_len(count.min(room)) };
    Ok(items)
}
