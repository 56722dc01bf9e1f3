//! gzip members or zstd frames, one after another. Only zeros may follow the last: bsdtar pads a pipe with them.

use std::io::{self, BufRead, Read};

use flate2::bufread::GzDecoder;

/// `None` once the input has ended in good order.
pub(super) struct Decompressor<R: BufRead>(Option<Decoder<R>>);

/// Reads one member or frame, checks it, and takes no byte beyond it.
enum Decoder<R: BufRead> {
    Gzip(Box<GzDecoder<R>>),
    Zstd(zstd::Decoder<'static, R>),
}

impl<R: BufRead> Decompressor<R> {
    pub fn gzip(input: R) -> Self {
        Self(Some(Decoder::Gzip(Box::new(GzDecoder::new(input)))))
    }

    pub fn zstd(input: R) -> io::Result<Self> {
        Ok(Self(Some(Decoder::Zstd(zstd::Decoder::with_buffer(input)?.single_frame()))))
    }

    /// Goes on from a member or frame that has ended.
    fn after(decoder: Decoder<R>) -> io::Result<Self> {
        let (mut input, is_gzip) = match decoder {
            Decoder::Gzip(decoder) => (decoder.into_inner(), true),
            Decoder::Zstd(decoder) => (decoder.finish(), false),
        };
        match input.fill_buf()?.first() {
            None | Some(0) => skip_zeros(input).map(|()| Self(None)),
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
