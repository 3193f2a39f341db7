//! Writing: one block at a time, as lzop frames it or bare.

use lzofs_codec::lzo1x::Compressor;
use lzofs_format::error::Result;
use lzofs_format::lzop::{Packer, Packing};

use crate::memory::resize;

enum Framing {
    Lzop(Packer),
    /// Hadoop frames these itself.
    Bare(Compressor),
}

pub struct Encoder {
    framing: Framing,
    input: Vec<u8>,
    pub output: Vec<u8>,
}

pub fn packing(level: u8) -> Packing {
    Packing {
        level,
        ..Packing::default()
    }
}

impl Encoder {
    pub fn new(level: u8, is_lzop: bool) -> Self {
        Self {
            framing: match is_lzop {
                true => Framing::Lzop(Packer::new(packing(level))),
                false => Framing::Bare(Compressor::new(packing(level).effort())),
            },
            input: Vec::new(),
            output: Vec::new(),
        }
    }

    /// The place for the next block's content.
    pub fn input(&mut self, len: usize) -> Result<&mut [u8]> {
        resize(&mut self.input, len)?;
        Ok(&mut self.input)
    }

    pub fn encode(&mut self) {
        match &mut self.framing {
            Framing::Lzop(packer) => packer.pack(&self.input, &mut self.output),
            Framing::Bare(compressor) => compressor
                .compress(&self.input)
                .clone_into(&mut self.output),
        }
    }
}
