//! What the fuzzer needs of SFTP: a conversation to start from, and the client's parser.

use super::packet::read_packet;
use super::wire::{self, Reply, SftpRequest};

/// A session in which a client makes each kind of request. It stores `config.copy`, and reads `config`.
pub(crate) fn requests() -> Vec<u8> {
    let handles = [0u64, 1, 2].map(u64::to_be_bytes);
    let upload = "tmp/0123456789abcdef0123456789abcdef";
    let requests = [
        SftpRequest::MakeDir("tmp"),
        SftpRequest::Create(upload),
        SftpRequest::Write { handle: &handles[0], offset: 0, data: b"appended" },
        SftpRequest::Sync(&handles[0]),
        SftpRequest::Close(&handles[0]),
        SftpRequest::Link { existing: upload, new: "config.copy" },
        SftpRequest::Open("/config"),
        SftpRequest::Read { handle: &handles[1], offset: 0, length: 100 },
        SftpRequest::Write { handle: &handles[1], offset: 0, data: b"spoiled" },
        SftpRequest::Stat("./config"),
        SftpRequest::OpenDir("."),
        SftpRequest::ReadDir(&handles[2]),
        SftpRequest::Rename { existing: "config.copy", new: "config" },
        SftpRequest::Remove("config"),
    ];
    let mut session = wire::HELLO.to_vec();
    for (id, request) in (0..).zip(&requests) {
        session.extend(request.encode(id));
    }
    session
}

/// Reads all that a server has sent, as the client does. `None` if any of it is malformed.
pub(crate) fn read_replies(mut sent: &[u8]) -> Option<()> {
    wire::decode_hello(read_packet(&mut sent).ok()?)?;
    while !sent.is_empty() {
        let (_, reply) = Reply::decode(read_packet(&mut sent).ok()?)?;
        let _ = reply.into_error();
    }
    Some(())
}
