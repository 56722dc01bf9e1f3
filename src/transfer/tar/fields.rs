//! The fields of a plain header. A number is read in every spelling that archivers use.

use std::ops::Range;

use tar::Header;

pub(super) const MODE: Range<usize> = 100..108;
pub(super) const UID: Range<usize> = 108..116;
pub(super) const GID: Range<usize> = 116..124;
pub(super) const SIZE: Range<usize> = 124..136;
pub(super) const MTIME: Range<usize> = 136..148;
const CHECKSUM: Range<usize> = 148..156;
pub(super) const DEVICE_MAJOR: Range<usize> = 329..337;
pub(super) const DEVICE_MINOR: Range<usize> = 337..345;

/// The part of a mode that is not the file's type.
pub(super) const PERMISSION_BITS: u32 = 0o7777;

/// What a header stands for.
pub(super) mod type_flag {
    pub const REGULAR: u8 = b'0';
    pub const HARD_LINK: u8 = b'1';
    pub const SYMLINK: u8 = b'2';
    pub const CHAR_DEVICE: u8 = b'3';
    pub const BLOCK_DEVICE: u8 = b'4';
    pub const DIRECTORY: u8 = b'5';
    pub const FIFO: u8 = b'6';
    /// Every archiver treats it as a regular file.
    pub const CONTIGUOUS: u8 = b'7';
    pub const GNU_SPARSE: u8 = b'S';

    // These are no members. They describe the next member, or the rest of the archive.
    pub const PAX_RECORDS: u8 = b'x';
    pub const PAX_GLOBAL_RECORDS: u8 = b'g';
    pub const GNU_LONG_NAME: u8 = b'L';
    pub const GNU_LONG_LINK_TARGET: u8 = b'K';
    pub const GNU_VOLUME_LABEL: u8 = b'V';
}

/// Set in the first byte of a field that is in base 256, and not in octal.
const BASE_256: u8 = 0x80;

/// `None` if the field is malformed, or its value does not fit in `T`.
pub(super) fn read<T: TryFrom<i128>>(header: &Header, field: Range<usize>) -> Option<T> {
    number(&header.as_bytes()[field])
}

/// Octal digits with any spaces around them, or two's complement in base 256. A blank field is 0.
pub(super) fn number<T: TryFrom<i128>>(field: &[u8]) -> Option<T> {
    let (&first, rest) = field.split_first()?;
    if first & BASE_256 != 0 {
        // The bit after the marker is the sign. Shifting left and back drops the marker and extends the sign.
        let mut value = i128::from((first << 1).cast_signed() >> 1);
        for &byte in rest {
            value = value.checked_mul(256)? + i128::from(byte);
        }
        return value.try_into().ok();
    }
    // GNU tar passes over one leading NUL, which old archivers left when the field before was full.
    let text = if first == 0 { rest } else { field };
    let digits = text.split(|byte| *byte == 0).next()?.trim_ascii();
    let mut value = 0;
    for &digit in digits {
        value = value * 8 + i128::from(char::from(digit).to_digit(8)?);
    }
    value.try_into().ok()
}

/// The header in a block, if its checksum is right. Some archivers sum the bytes as signed ones.
pub(super) fn checked(block: &[u8]) -> Option<Header> {
    let mut header = Header::from_byte_slice(block).clone();
    let recorded: i64 = read(&header, CHECKSUM)?;
    header.as_mut_bytes()[CHECKSUM].fill(b' ');
    let unsigned: i64 = header.as_bytes().iter().map(|byte| i64::from(*byte)).sum();
    let signed: i64 = header.as_bytes().iter().map(|byte| i64::from(byte.cast_signed())).sum();
    if recorded == unsigned || recorded == signed { Some(header) } else { None }
}

#[cfg(test)]
mod tests {
    use super::number;

    #[test]
    fn a_number_is_read_however_it_is_padded() {
        for field in [b"0000644\0", b"000644 \0", b"   644 \0", b"644     ", b"     644", b"644\0junk", b"\x00000644 "]
        {
            assert_eq!(number(field), Some(0o644), "{field:?}");
        }
        for blank in [b"        ", b"\0\0\0\0\0\0\0\0", b"       \0"] {
            assert_eq!(number(blank), Some(0));
        }
        assert_eq!(number(b"\x80\0\0\0\0\0\x01\x02"), Some(258));
        assert_eq!(number(b"\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xfe"), Some(-2));
    }

    #[test]
    fn what_is_no_number_or_does_not_fit_is_refused() {
        for field in [&b"64 4    "[..], b"0000648\0", b"-000644\0", b"\x80\x01\0\0\0\0\0\0\0\0\0\0", &[0xff; 12]] {
            assert_eq!(number::<u64>(field), None, "{field:?}");
        }
    }
}
