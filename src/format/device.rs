//! The number of a device in a snapshot. It is encoded as glibc does it, on every system.

/// From the lowest bit, a number has 8 bits of the minor, 12 of the major, 24 of the minor and 20 of the major.
pub(crate) fn device_number(major: u32, minor: u32) -> u64 {
    let major = u64::from(major);
    let minor = u64::from(minor);
    (minor & 0xff) | (major & 0xfff) << 8 | (minor >> 8) << 20 | (major >> 12) << 44
}

pub(crate) fn major_and_minor(number: u64) -> (u32, u32) {
    let major = (number >> 8) & 0xfff | (number >> 44) << 12;
    let minor = number & 0xff | ((number >> 20) & 0xff_ffff) << 8;
    (major as u32, minor as u32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_those_of_glibc() {
        for (major, minor, number) in
            [(1, 3, 0x103), (259, 300, 0x11_032c), (0x1234_5678, 0x9abc_def0, 0x1234_59ab_cde6_78f0)]
        {
            assert_eq!(device_number(major, minor), number);
            assert_eq!(major_and_minor(number), (major, minor));
        }
    }
}
