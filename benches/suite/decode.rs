//! Decoding on one core, against liblzo2. Our side also verifies each block's Adler-32.

use std::error::Error;
use std::ffi::{c_int, c_ulong, c_void};
use std::time::Duration;
use std::{fs, ptr};

use libloading::{Library, Symbol};
use lzofs_codec::lzo1x::{self, Decoder};
use lzofs_codec::{Job, LANES};

use crate::chart;
use crate::datasets::{Dataset, Datasets};
use crate::measure::{Medians, print_header, print_row, time};

const ROUNDS: usize = 9;
const BLOCKS_PER_TURN: usize = 16;
pub const BLOCK_LEN: usize = 256 * 1024;

/// liblzo2's `lzo1x_decompress_safe`: input, its length, output, its length, unused work memory.
pub type Decompress =
    unsafe extern "C" fn(*const u8, c_ulong, *mut u8, *mut c_ulong, *mut c_void) -> c_int;

pub struct Block<'a> {
    payload: &'a [u8],
    len: usize,
    adler32: u32,
}

/// A build of the decoder, how many blocks it gets at once, and the ratio that it should reach.
struct Way {
    name: String,
    decoder: Decoder,
    lanes: usize,
    target: Option<f64>,
}

/// Prints two rows for each data set, blocks in batches and one block at a time, and for the CSV
/// a row for each build that a processor with narrower vectors would get.
pub fn run(datasets: &Datasets) -> Result<(), Box<dyn Error>> {
    let baseline = liblzo2()?;
    print_header();
    for (dataset, target) in [
        (&datasets.csv, 2.5),
        (&datasets.source, 2.5),
        (&datasets.executable, 2.5),
        (&datasets.web_log, 1.7),
    ] {
        let ways = [
            ("batched", LANES, Some(target)),
            ("one block at a time", 1, None),
        ];
        let ways = ways.map(|(name, lanes, target)| Way {
            name: name.to_owned(),
            decoder: lzo1x::decode_batch,
            lanes,
            target,
        });
        compare(dataset, baseline, ways)?;
    }
    let narrower = lzo1x::decoders().filter_map(|(build, decoder)| {
        let target = match build {
            "AVX2" => 3.5,
            "baseline" => 2.5,
            _ => return None,
        };
        Some(Way {
            name: format!("batched, with the {build} build"),
            decoder,
            lanes: LANES,
            target: Some(target),
        })
    });
    compare(&datasets.csv, baseline, narrower)
}

/// Loaded at run time because minilzo-rs links in its own function of the same name.
pub fn liblzo2() -> Result<Decompress, Box<dyn Error>> {
    // SAFETY: liblzo2 runs no code of its own when it is loaded.
    let library = Box::leak(Box::new(unsafe { Library::new("liblzo2.so.2") }?));
    // SAFETY: `Decompress` is the signature in lzo1x.h, and the library is never unloaded.
    let function: Symbol<Decompress> = unsafe { library.get("lzo1x_decompress_safe") }?;
    Ok(*function)
}

fn compare(
    dataset: &Dataset,
    baseline: Decompress,
    ways: impl IntoIterator<Item = Way>,
) -> Result<(), Box<dyn Error>> {
    let file = fs::read(&dataset.lzo)?;
    let blocks = compressed_blocks(&file)
        .ok_or_else(|| format!("{} is not a whole lzop file", dataset.lzo.display()))?;
    let bytes = blocks.iter().map(|block| block.len as u64).sum();
    let mut outputs = vec![vec![0; BLOCK_LEN]; LANES];
    let mut baseline_output = vec![0; BLOCK_LEN];
    for way in ways {
        // Short turns, since a neighbour on the same core comes and goes within a second.
        let turns: Vec<&[Block]> = blocks.chunks(BLOCKS_PER_TURN).collect();
        let round = |_| {
            let (mut ours, mut theirs) = (Duration::ZERO, Duration::ZERO);
            // Half a file apart, so that neither finds its input in the processor's cache.
            for (turn, other) in turns.iter().zip(turns.iter().cycle().skip(turns.len() / 2)) {
                ours += time(|| decode_ours(turn, &mut outputs[..way.lanes], way.decoder));
                theirs += time(|| decode_baseline(other, &mut baseline_output, baseline));
            }
            (ours, theirs)
        };
        let medians = Medians::of((0..ROUNDS).map(round));
        let work = format!("Decode the {}, {}", dataset.name, way.name);
        print_row(&work, medians, Some(bytes), way.target);
        chart::note(chart::DECODE, medians);
    }
    Ok(())
}

fn decode_ours(blocks: &[Block], outputs: &mut [Vec<u8>], decoder: Decoder) {
    for batch in blocks.chunks(outputs.len()) {
        let mut jobs: Vec<_> = std::iter::zip(batch, &mut *outputs)
            .map(|(block, output)| Job::new(block.payload, &mut output[..block.len]))
            .collect();
        decoder(&mut jobs);
        for (job, block) in jobs.iter().zip(batch) {
            assert_eq!(job.result, Ok(()));
            assert_eq!(simd_adler32::adler32(&&*job.output), block.adler32);
        }
    }
}

pub fn decode_baseline(blocks: &[Block], output: &mut [u8], decompress: Decompress) {
    for block in blocks {
        let (input, input_len) = (block.payload.as_ptr(), block.payload.len() as c_ulong);
        let mut len = output.len() as c_ulong;
        // SAFETY: both pointers come with their true lengths, which the function keeps within.
        let status = unsafe {
            decompress(
                input,
                input_len,
                output.as_mut_ptr(),
                &mut len,
                ptr::null_mut(),
            )
        };
        assert_eq!((status, len), (0, block.len as c_ulong));
    }
}

/// The blocks of a file that lzop wrote with its defaults, less the stored ones: nothing decodes
/// those.
pub fn compressed_blocks(file: &[u8]) -> Option<Vec<Block<'_>>> {
    const NAME_LEN_OFFSET: usize = 33;
    let name_len = usize::from(*file.get(NAME_LEN_OFFSET)?);
    let header_len = NAME_LEN_OFFSET + 1 + name_len + size_of::<u32>();
    let rest = &mut file.get(header_len..)?;
    let mut blocks = Vec::new();
    loop {
        let len = take_u32(rest)? as usize;
        if len == 0 {
            return Some(blocks);
        }
        let (payload_len, adler32) = (take_u32(rest)? as usize, take_u32(rest)?);
        let payload = rest.split_off(..payload_len)?;
        if payload_len < len {
            blocks.push(Block {
                payload,
                len,
                adler32,
            });
        }
    }
}

fn take_u32(rest: &mut &[u8]) -> Option<u32> {
    Some(u32::from_be_bytes(rest.split_off(..4)?.try_into().ok()?))
}
