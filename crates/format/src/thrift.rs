//! Thrift's compact encoding, in which Parquet writes its footer and its pages' headers.
//!
//! A struct is taken apart one level at a time, and each field keeps its bytes as they are. So memory
//! follows the input's length, and no field needs to be known to be kept.

use std::borrow::Cow;

const TRUE: u8 = 1;
const FALSE: u8 = 2;
const BYTE: u8 = 3;
const I16: u8 = 4;
const I64: u8 = 6;
const DOUBLE: u8 = 7;
const BINARY: u8 = 8;
const LIST: u8 = 9;
const SET: u8 = 10;
const MAP: u8 = 11;
const STRUCT: u8 = 12;
const UUID: u8 = 13;

const MAX_DEPTH: usize = 32;
const MAX_FIELDS: usize = 256;

struct Field<'a> {
    id: i16,
    kind: u8,
    bytes: Cow<'a, [u8]>,
}

pub struct Struct<'a>(Vec<Field<'a>>);

/// Takes a number of seven bits to a byte, as Protocol Buffers and Avro write them too.
pub fn varint(input: &mut &[u8]) -> Option<u64> {
    let len = input.iter().take(10).position(|&byte| byte < 0x80)? + 1;
    let digits = input.split_off(..len)?.iter().rev();
    Some(digits.fold(0, |number, &digit| number << 7 | u64::from(digit & 0x7f)))
}

/// The same for a number whose lowest bit is its sign.
pub fn signed_varint(input: &mut &[u8]) -> Option<i64> {
    varint(input).map(|number| (number >> 1) as i64 ^ -((number & 1) as i64))
}

fn push_signed(bytes: &mut Vec<u8>, number: i64) {
    let mut rest = (number << 1 ^ number >> 63) as u64;
    while rest >= 0x80 {
        bytes.push(rest as u8 | 0x80);
        rest >>= 7;
    }
    bytes.push(rest as u8);
}

/// The number of elements, and their kind.
fn list_header(input: &mut &[u8]) -> Option<(u64, u8)> {
    let header = *input.split_off_first()?;
    match header >> 4 {
        15 => Some((varint(input)?, header & 15)),
        count => Some((count.into(), header & 15)),
    }
}

/// Each element takes at least a byte, so no count can keep this busy for longer than its input.
fn skip(input: &mut &[u8], kind: u8, depth: usize) -> Option<()> {
    let depth = depth.checked_sub(1)?;
    let len = match kind {
        TRUE | FALSE | BYTE => 1,
        I16..=I64 => return varint(input).map(drop),
        DOUBLE => 8,
        UUID => 16,
        BINARY => varint(input)?.try_into().ok()?,
        LIST | SET => {
            let (count, kind) = list_header(input)?;
            return (0..count).try_for_each(|_| skip(input, kind, depth));
        }
        MAP => {
            let count = varint(input)?;
            let kinds = if count > 0 {
                *input.split_off_first()?
            } else {
                0
            };
            let pair =
                |_| skip(input, kinds >> 4, depth).and_then(|()| skip(input, kinds & 15, depth));
            return (0..count).try_for_each(pair);
        }
        STRUCT => return fields(input, depth, |_| Some(())),
        _ => return None,
    };
    input.split_off(..len).map(drop)
}

fn fields<'a>(
    input: &mut &'a [u8],
    depth: usize,
    mut take: impl FnMut(Field<'a>) -> Option<()>,
) -> Option<()> {
    let mut id = 0_i16;
    while let header @ 1.. = *input.split_off_first()? {
        id = match header >> 4 {
            0 => signed_varint(input)?.try_into().ok()?,
            step => id.checked_add(step.into())?,
        };
        let (kind, start) = (header & 15, *input);
        // A boolean field has its value in its header.
        if !matches!(kind, TRUE | FALSE) {
            skip(input, kind, depth)?;
        }
        let bytes = start[..start.len() - input.len()].into();
        take(Field { id, kind, bytes })?;
    }
    Some(())
}

impl<'a> Struct<'a> {
    /// Takes one from the start of `input`. `None` if that is cut short, malformed or past a limit.
    pub fn parse(input: &mut &'a [u8]) -> Option<Self> {
        let mut all = Vec::new();
        fields(input, MAX_DEPTH, |field| {
            (all.len() < MAX_FIELDS).then(|| all.push(field))
        })?;
        Some(Self(all))
    }

    fn field(&self, id: i16, is_kind: impl Fn(u8) -> bool) -> Option<&[u8]> {
        let field = self.0.iter().find(|field| field.id == id)?;
        is_kind(field.kind).then_some(&field.bytes)
    }

    pub fn integer(&self, id: i16) -> Option<i64> {
        signed_varint(&mut self.field(id, |kind| matches!(kind, I16..=I64))?)
    }

    /// An integer that is not negative.
    pub fn offset(&self, id: i16) -> Option<u64> {
        self.integer(id)?.try_into().ok()
    }

    /// The same, of 32 bits.
    pub fn length(&self, id: i16) -> Option<u32> {
        self.integer(id)?.try_into().ok()
    }

    pub fn has(&self, id: i16) -> bool {
        self.field(id, |_| true).is_some()
    }

    pub fn flag(&self, id: i16) -> Option<bool> {
        let is = |value| self.field(id, |kind| kind == value).is_some();
        (is(TRUE) || is(FALSE)).then(|| is(TRUE))
    }

    fn replace(&mut self, id: i16, bytes: Vec<u8>) {
        if let Some(field) = self.0.iter_mut().find(|field| field.id == id) {
            field.bytes = bytes.into();
        }
    }

    /// Does nothing where there is no such integer.
    pub fn set_integer(&mut self, id: i16, number: i64) {
        if self.integer(id).is_some() {
            let mut bytes = Vec::new();
            push_signed(&mut bytes, number);
            self.replace(id, bytes);
        }
    }

    pub fn edit_child(
        &mut self,
        id: i16,
        edit: impl FnOnce(&mut Struct<'_>) -> Option<()>,
    ) -> Option<()> {
        let mut child = self.child(id)?;
        edit(&mut child)?;
        let bytes = child.to_bytes();
        self.replace(id, bytes);
        Some(())
    }

    pub fn edit_children(
        &mut self,
        id: i16,
        mut edit: impl FnMut(&mut Struct<'_>) -> Option<()>,
    ) -> Option<()> {
        let list = self.field(id, |kind| kind == LIST)?;
        let mut elements = list;
        list_header(&mut elements)?;
        let mut bytes = list[..list.len() - elements.len()].to_vec();
        for child in self.children(id)? {
            let mut child = child?;
            edit(&mut child)?;
            bytes.extend(child.to_bytes());
        }
        self.replace(id, bytes);
        Some(())
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let (mut bytes, mut last) = (Vec::new(), 0);
        for field in &self.0 {
            match field.id.checked_sub(std::mem::replace(&mut last, field.id)) {
                Some(step @ 1..=15) => bytes.push((step as u8) << 4 | field.kind),
                _ => {
                    bytes.push(field.kind);
                    push_signed(&mut bytes, field.id.into());
                }
            }
            bytes.extend_from_slice(&field.bytes);
        }
        bytes.push(0);
        bytes
    }

    pub fn child(&self, id: i16) -> Option<Struct<'_>> {
        Struct::parse(&mut self.field(id, |kind| kind == STRUCT)?)
    }

    /// The structs in a list. One that is past a limit is `None`.
    pub fn children(&self, id: i16) -> Option<impl Iterator<Item = Option<Struct<'_>>>> {
        let mut input = self.field(id, |kind| kind == LIST)?;
        let (count, kind) = list_header(&mut input)?;
        (kind == STRUCT || count == 0).then(|| (0..count).map(move |_| Struct::parse(&mut input)))
    }
}
