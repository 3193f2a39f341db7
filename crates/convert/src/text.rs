//! The same text under another codec: a run of frames or members that each decode alone, which
//! every reader of zstd or gzip joins.

use std::io::{Read, Write};
use std::mem::take;
use std::sync::Arc;

use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use lzofs_core::client::Client;
use lzofs_core::part::{Access, Part, Portion};
use lzofs_core::warn_about;
use lzofs_format::error::Result;
use lzofs_table::DataFile;

use crate::record::Amount;
use crate::sink::{Sink, mismatch};
use crate::units::{Admission, Units};

/// Twice what zstd looks back at its usual level, so that little is lost at the seams.
pub const UNIT: usize = 4 << 20;
pub const ZSTD_LEVEL: i32 = 3;

pub fn zstd_checked(content: &[u8]) -> Result<Vec<u8>> {
    let mut compressor = zstd::bulk::Compressor::new(ZSTD_LEVEL)?;
    compressor.include_checksum(true)?;
    let frame = compressor.compress(content)?;
    let is_same = zstd::bulk::decompress(&frame, content.len()).is_ok_and(|again| again == content);
    is_same.then_some(frame).ok_or_else(mismatch)
}

pub fn gzip_checked(content: &[u8]) -> Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(content)?;
    let (member, mut again) = (encoder.finish()?, Vec::with_capacity(content.len()));
    let is_same = GzDecoder::new(&member[..]).read_to_end(&mut again).is_ok() && again == content;
    is_same.then_some(member).ok_or_else(mismatch)
}

pub fn recompress(
    client: &Arc<Client>,
    file: &DataFile,
    compress: fn(&[u8]) -> Result<Vec<u8>>,
    admission: &Admission<'_>,
    sink: &mut Sink,
    passed: &mut dyn FnMut(u64),
) -> Result<Amount> {
    let source = file.open(client, true)?;
    let mut reader =
        Part::new(client, &source, Portion::Whole).open(Access::Through(0..u64::MAX))?;
    let mut units = Units::new(admission, |frame: Vec<u8>| Ok(sink.write_all(&frame)?));
    let (mut position, mut unit) = (0, Vec::new());
    // No block of the cache may be held while `make_room` waits.
    while let Some(len) = reader.slice_at(position)?.map(|slice| {
        let len = slice.len().min(UNIT - unit.len());
        unit.extend_from_slice(&slice[..len]);
        len
    }) {
        position += len as u64;
        units.make_room(unit.len())?;
        if unit.len() == UNIT {
            let full = std::mem::replace(&mut unit, Vec::with_capacity(UNIT));
            units.start(move || compress(&full));
            passed(reader.offset_in_file(position));
        }
    }
    if !unit.is_empty() || position == 0 {
        let last = take(&mut unit);
        units.start(move || compress(&last));
    }
    warn_about(&source.path, &reader.take_warnings(true));
    units.finish().map(|()| Amount::Bytes(position))
}
