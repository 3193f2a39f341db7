//! Parquet's footer, indexes and pages, as `convert` gives them another codec. What that writes must
//! go through once more unchanged, since it has no LZO left.

#![no_main]

use lzofs_format::error::Result;
use lzofs_format::parquet::{Moves, Pieces};

fn repack(file: &[u8]) -> Option<Result<Vec<u8>>> {
    let (rest, len) = file.strip_suffix(b"PAR1")?.split_last_chunk()?;
    let footer = &rest[rest.len().checked_sub(u32::from_le_bytes(*len) as usize)?..];
    let all = || {
        let mut pieces = Pieces::new(footer, file.len() as u64, file)?;
        let (mut moves, mut output) = (Moves::default(), Vec::new());
        while let Some(piece) = pieces.read()? {
            output.extend(moves.place(piece.with_zstd(|values| Ok(values.to_vec()))?)?);
        }
        output.extend(moves.ending(footer)?.0);
        Ok(output)
    };
    Some(all())
}

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    if let Some(Ok(once)) = repack(file)
        && let Some(Ok(twice)) = repack(&once)
    {
        assert!(once == twice);
    }
});
