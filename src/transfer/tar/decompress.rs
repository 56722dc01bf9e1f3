//! Decompressing an archive, which may be several gzip members or zstd frames, one after another.
//!
//! Only zeros may follow the last of them, since bsdtar pads a pipe with zeros.

use std::io::{self, BufRead, BufReader, Read};

use flate2::bufread::GzDecoder;

/// How much is read from the input at a time, which makes the cost of the calls negligible.
pub(super) const BUFFER_SIZE: usize = 256 << 10;

/// The bytes of an archive that is plain, or compressed with gzip or zstd. Its first bytes tell which.
pub(super) fn decompressed<'a>(mut input: impl Read + Send + 'a) -> io::Result<Box<dyn Read + Send + 'a>> {
    let mut magic = Vec::new();
    input.by_ref().take(4).read_to_end(&mut magic)?;
    let is_gzip = magic.starts_with(&[0x1f, 0x8b]);
    // A zstd stream starts with an ordinary frame or, as pzstd writes it, with a skippable one.
    let is_zstd = matches!(magic[..], [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18]);
    let input = BufReader::with_capacity(BUFFER_SIZE, io::Cursor::new(magic).chain(input));
    if is_gzip {
        Ok(Box::new(BufReader::new(Decompressor::gzip(input))))
    } else if is_zstd {
        Ok(Box::new(BufReader::new(Decompressor::zstd(input)?)))
    } else {
        Ok(Box::new(input))
    }
}

/// `None` once the input has ended in good order.
struct Decompressor<R: BufRead>(Option<Decoder<R>>);

/// Reads one member or frame, checks it, and takes no byte beyond it.
enum Decoder<R: BufRead> {
    Gzip(Box<GzDecoder<R>>),
    Zstd(zstd::Decoder<'static, R>),
}

impl<R: BufRead> Decompressor<R> {
    fn gzip(input: R) -> Self {
        Self(Some(Decoder::Gzip(Box::new(GzDecoder::new(input)))))
    }

    fn zstd(input: R) -> io::Result<Self> {
        Ok(Self(Some(Decoder::Zstd(zstd::Decoder::with_buffer(input)?.single_frame()))))
    }

    /// Goes on from a member or frame that has ended.
    fn after(decoder: Decoder<R>) -> io::Result<Self> {
        let (mut input, is_gzip) = match decoder {
            Decoder::Gzip(decoder) => (decoder.into_inner(), true),
            Decoder::Zstd(decoder) => (decoder.finish(), false),
        };
        match input.fill_buf()?.first() {
            None | Some(0) => {
                skip_zeros(input)?;
                Ok(Self(None))
            }
            Some(_) if is_gzip => Ok(Self::gzip(input)),
            Some(_) => Self::zstd(input),
        }
    }
}

impl<R: BufRead> Read for Decompressor<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let length = match &mut self.0 {
                Some(Decoder::Gzip(decoder)) => decoder.read(buffer)?,
                Some(Decoder::Zstd(decoder)) => decoder.read(buffer)?,
                None => return Ok(0),
            };
            if length > 0 || buffer.is_empty() {
                return Ok(length);
            }
            if let Some(ended) = self.0.take() {
                *self = Self::after(ended)?;
            }
        }
    }
}

fn skip_zeros(input: impl BufRead) -> io::Result<()> {
    for byte in input.bytes() {
        if byte? != 0 {
            return Err(io::Error::other("more data follows its end"));
        }
    }
    Ok(())
}
