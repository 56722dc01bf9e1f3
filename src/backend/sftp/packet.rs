//! SFTP's framing and its kinds of field. A packet is its length, a byte for its type, and then its fields.

use std::io::Read;

use bytes::{Buf, BufMut, Bytes};

/// Four times what OpenSSH ever sends. Text from a login script reads as a far larger length.
const MAX_PACKET: u32 = 1 << 20;

/// Why no more packets can be read.
#[derive(PartialEq, Eq)]
pub(super) enum ReadError {
    Closed,
    NotSftp,
}

/// One packet, without its length.
pub(super) fn read_packet(input: &mut impl Read) -> Result<Bytes, ReadError> {
    let mut length = [0; 4];
    input.read_exact(&mut length).map_err(|_| ReadError::Closed)?;
    let length = u32::from_be_bytes(length);
    if length > MAX_PACKET {
        return Err(ReadError::NotSftp);
    }
    let mut packet = vec![0; length as usize];
    input.read_exact(&mut packet).map_err(|_| ReadError::Closed)?;
    Ok(Bytes::from(packet))
}

/// A packet that is being written.
pub(super) struct Packet(Vec<u8>);

impl Packet {
    /// The first four bytes are for the length, which `finish` fills in.
    pub fn of_kind(kind: u8) -> Self {
        Self(vec![0, 0, 0, 0, kind])
    }

    pub fn finish(self) -> Vec<u8> {
        let mut packet = self.0;
        let length = packet.len() as u32 - 4;
        packet[..4].copy_from_slice(&length.to_be_bytes());
        packet
    }

    pub fn number(mut self, number: u32) -> Self {
        self.0.put_u32(number);
        self
    }

    pub fn offset(mut self, offset: u64) -> Self {
        self.0.put_u64(offset);
        self
    }

    pub fn string(self, bytes: impl AsRef<[u8]>) -> Self {
        let mut packet = self.number(bytes.as_ref().len() as u32);
        packet.0.put_slice(bytes.as_ref());
        packet
    }
}

/// Takes fields from the front of a packet. Each method gives `None` if the packet ends too soon.
pub(super) struct PacketReader<'a>(pub &'a [u8]);

impl<'a> PacketReader<'a> {
    pub fn byte(&mut self) -> Option<u8> {
        self.0.try_get_u8().ok()
    }

    pub fn number(&mut self) -> Option<u32> {
        self.0.try_get_u32().ok()
    }

    pub fn offset(&mut self) -> Option<u64> {
        self.0.try_get_u64().ok()
    }

    pub fn string(&mut self) -> Option<&'a [u8]> {
        let length = self.number()? as usize;
        self.0.split_off(..length)
    }

    pub fn text(&mut self) -> Option<&'a str> {
        str::from_utf8(self.string()?).ok()
    }
}
