//! Chunking, packing, and a whole create and restore, with every store encrypted.
//!
//! Run with `cargo bench --features bench`. `TMPDIR` chooses the disk.

#[path = "../tests/support/image.rs"]
#[allow(dead_code, reason = "only its content is used here")]
mod image;

use std::fs;
use std::hint::black_box;
use std::path::Path;

use criterion::{BatchSize, Criterion, Throughput, criterion_group, criterion_main};
use image::{noise, prose};
use snapkeep::Client;
use snapkeep::testing::bench::{chunks, pack};
use tempfile::{TempDir, tempdir};

const SIZE: usize = 32 << 20;

fn samples() -> [(&'static str, Vec<u8>); 2] {
    [("text", prose(1, SIZE)), ("noise", noise(1, SIZE))]
}

fn new_home(root: &Path) -> (Client, TempDir) {
    let dir = tempdir().unwrap();
    let mut home = Client::new(dir.path()).unwrap().with_key_file(dir.path().join("key"));
    home.init().unwrap();
    home.add_source("data", root, None).unwrap();
    (home, dir)
}

fn chunking(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("chunk");
    group.throughput(Throughput::Bytes(SIZE as u64));
    for (name, bytes) in samples() {
        group.bench_function(name, |bencher| bencher.iter(|| chunks(black_box(&bytes))));
    }
}

fn packing(criterion: &mut Criterion) {
    let (mut group, root) = (criterion.benchmark_group("pack"), tempdir().unwrap());
    group.throughput(Throughput::Bytes(SIZE as u64)).sample_size(10);
    for (name, bytes) in samples() {
        for (shape, objects) in [("chunks", chunks(&bytes)), ("small files", bytes.chunks(4096).collect())] {
            group.bench_function(format!("{name}, {shape}"), |bencher| {
                let pack = |(home, _): &mut (Client, TempDir)| pack(home, &objects).unwrap();
                bencher.iter_batched_ref(|| new_home(root.path()), pack, BatchSize::PerIteration);
            });
        }
    }
}

/// Half of the bytes are 2,048 text files in 64 directories, and half are one file that does not compress.
fn sample_tree() -> TempDir {
    let root = tempdir().unwrap();
    for (number, text) in prose(1, SIZE / 2).chunks(8192).enumerate() {
        let dir = root.path().join((number % 64).to_string());
        fs::create_dir_all(&dir).unwrap();
        fs::write(dir.join(format!("{number}.md")), text).unwrap();
    }
    fs::write(root.path().join("media"), noise(1, SIZE / 2)).unwrap();
    root
}

fn whole(criterion: &mut Criterion) {
    let (mut group, root) = (criterion.benchmark_group("snapshot"), sample_tree());
    group.throughput(Throughput::Bytes(SIZE as u64)).sample_size(10);
    group.bench_function("create", |bencher| {
        let create = |(home, _): &mut (Client, TempDir)| home.create("data").unwrap();
        bencher.iter_batched_ref(|| new_home(root.path()), create, BatchSize::PerIteration);
    });
    let (home, _dir) = new_home(root.path());
    home.create("data").unwrap();
    group.bench_function("restore", |bencher| {
        let restore = |to: &mut TempDir| home.restore_to("data", "latest", to.path().join("out")).unwrap();
        bencher.iter_batched_ref(|| tempdir().unwrap(), restore, BatchSize::PerIteration);
    });
}

criterion_group!(benches, chunking, packing, whole);
criterion_main!(benches);
