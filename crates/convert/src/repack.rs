//! Files that keep their format: Parquet whose LZO pages become zstd's, and plain copies.

use std::io::{Read, Write};
use std::mem::take;

use lzofs_core::client::{Client, Source};
use lzofs_core::part::{Access, stored_bytes};
use lzofs_format::error::{Error, Result};
use lzofs_format::parquet::{Moves, Piece, Pieces};
use lzofs_storage::Change;
use lzofs_table::{DataFile, parquet_footer, ticket};

use crate::record::Amount;
use crate::sink::{Sink, in_pieces};
use crate::text::{UNIT, zstd_checked};
use crate::units::{Admission, Units};

fn open(client: &Client, file: &DataFile) -> Result<(Source, impl Read + use<>)> {
    let source = ticket::reopen(client, &file.location, &file.ticket)?;
    let bytes = stored_bytes(client, &source, 0..u64::MAX, &Access::Through(0..u64::MAX))?;
    Ok((source, bytes))
}

/// Only this tells that a local file was not rewritten under the reads.
fn unless_changed(source: &Source, amount: Amount) -> Result<Amount> {
    match source.object.change()? {
        Change::None => Ok(amount),
        Change::Grew | Change::Rewritten => Err(Error::Changed),
    }
}

pub fn copy(client: &Client, file: &DataFile, sink: &mut Sink) -> Result<Amount> {
    let (source, bytes) = open(client, file)?;
    in_pieces(bytes, |piece| Ok(sink.write_all(piece)?))?;
    unless_changed(&source, Amount::Bytes(sink.size))
}

pub fn repack(
    client: &Client,
    file: &DataFile,
    admission: &Admission<'_>,
    sink: &mut Sink,
) -> Result<Amount> {
    let (source, bytes) = open(client, file)?;
    let footer = parquet_footer(&*source.object)?;
    let mut pieces = Pieces::new(&footer, file.status.size(), bytes)?;
    let mut moves = Moves::default();
    let mut units = Units::new(admission, |unit: Vec<Piece>| {
        (unit.into_iter()).try_for_each(|piece| Ok(sink.write_all(&moves.place(piece)?)?))
    });
    let recompress = |unit: Vec<Piece>| {
        move || {
            unit.into_iter()
                .map(|piece| piece.with_zstd(zstd_checked))
                .collect()
        }
    };
    let (mut unit, mut len) = (Vec::new(), 0);
    while let Some(piece) = pieces.read()? {
        len += piece.decoded_len();
        unit.push(piece);
        units.make_room(len)?;
        if len >= UNIT {
            units.start(recompress(take(&mut unit)));
            len = 0;
        }
    }
    units.start(recompress(unit));
    units.finish()?;
    let (ending, rows) = moves.ending(&footer)?;
    sink.write_all(&ending)?;
    unless_changed(&source, Amount::Rows(rows))
}
