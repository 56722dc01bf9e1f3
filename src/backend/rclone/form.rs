//! The body of an upload to rclone: a multipart form with one file.
//!
//! If the connection ends within a file's first 100 KiB (`--streaming-upload-cutoff`), rclone takes that for the end
//! of the file, and stores what it has. Only a later break fails the upload. So the start is sent in one piece.

use std::convert::Infallible;

use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};

/// The cutoff, with room for the form's head.
const UNBROKEN_START: usize = 104 << 10;

type Piece = Result<Bytes, Infallible>;

pub(super) fn form<S>(boundary: &str, file: &str, content: S) -> impl Stream<Item = Piece> + use<S>
where
    S: Stream<Item = Piece>,
{
    let text = |text: String| stream::iter([Ok(Bytes::from(text))]);
    let head = format!("--{boundary}\r\nContent-Disposition: form-data; name=\"file\"; filename=\"{file}\"\r\n\r\n");
    let tail = format!("\r\n--{boundary}--\r\n");
    let mut pieces = Box::pin(text(head).chain(content).chain(text(tail)).fuse());
    let with_start_joined = async move {
        let mut start = Vec::new();
        while start.len() < UNBROKEN_START
            && let Some(Ok(piece)) = pieces.next().await
        {
            start.extend_from_slice(&piece);
        }
        stream::iter([Ok(Bytes::from(start))]).chain(pieces)
    };
    stream::once(with_start_joined).flatten()
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    const HEAD: &[u8] = b"--B\r\nContent-Disposition: form-data; name=\"file\"; filename=\"1\"\r\n\r\n";
    const CUTOFF: usize = 100 << 10;

    #[test]
    fn the_first_piece_is_the_whole_form_or_reaches_past_the_cutoff() {
        for length in [0, 1, 3000, CUTOFF - 1, CUTOFF, CUTOFF + 1, UNBROKEN_START - HEAD.len(), 300_000] {
            let content: Vec<u8> = (0..length).map(|index| (index % 251) as u8).collect();
            let paced = stream::iter(content.chunks(500).map(|piece| Ok(Bytes::copy_from_slice(piece))));
            let pieces: Vec<Bytes> = form("B", "1", paced).map(Result::unwrap).collect().now_or_never().unwrap();
            assert!(pieces.concat() == [HEAD, &content, b"\r\n--B--\r\n"].concat(), "{length}");
            assert_eq!(pieces.len() == 1, length <= CUTOFF + 1, "{length}");
            assert!(pieces.len() == 1 || pieces[0].len() > HEAD.len() + CUTOFF, "{length}");
        }
    }
}
