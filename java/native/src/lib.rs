//! The native methods of the classes in `lzofs.hadoop`. They convert arguments and errors, and
//! leave every decision about a file to `lzofs-format`.
//!
//! The library starts no thread and opens nothing: it pulls bytes from a Java `Source` during a
//! call. Every method runs inside `guarded`, so a panic becomes a Java exception.

mod decoder;
mod encoder;
mod index;
mod java;
mod line_ends;
mod memory;
mod objects;
mod window;

use jni::objects::{JByteArray, JCharArray, JObject, JString};
use jni::sys::{jboolean, jint, jlong};
use jni::{EnvUnowned, jni_mangle};
use lzofs_format::error::Tolerance;
use lzofs_format::lzop::{END_MARKER, Label};

use decoder::Decoder;
use encoder::Encoder;
use java::{failed, guarded, with_source};

/// From the bits of `Settings.allowedEndings`.
fn tolerance(allowed: jint) -> Tolerance {
    Tolerance::new(allowed & 1 != 0, allowed & 2 != 0)
}

#[jni_mangle("lzofs.hadoop.NativeObject")]
pub fn free<'a>(env: EnvUnowned<'a>, _: JObject<'a>, id: jlong) {
    guarded(env, |_| {
        objects::remove(id);
        Ok(())
    })
}

#[jni_mangle("lzofs.hadoop.NativeObject")]
pub fn count<'a>(env: EnvUnowned<'a>, _: JObject<'a>) -> jint {
    guarded(env, |_| Ok(objects::count() as jint))
}

#[jni_mangle("lzofs.hadoop.Decoder")]
pub fn open_stream<'a>(env: EnvUnowned<'a>, _: JObject<'a>, allowed: jint) -> jlong {
    guarded(env, |_| {
        Ok(objects::insert(Decoder::of_stream(tolerance(allowed))))
    })
}

#[jni_mangle("lzofs.hadoop.Decoder")]
pub fn open_split<'a>(
    env: EnvUnowned<'a>,
    _: JObject<'a>,
    start: jlong,
    end: jlong,
    must_scan: jboolean,
    allowed: jint,
) -> jlong {
    guarded(env, |_| {
        let decoder = Decoder::of_split(start as u64, end as u64, !must_scan, tolerance(allowed));
        Ok(objects::insert(decoder))
    })
}

#[jni_mangle("lzofs.hadoop.Decoder")]
pub fn read_header<'a>(
    env: EnvUnowned<'a>,
    _: JObject<'a>,
    id: jlong,
    source: JObject<'a>,
    buffer: JByteArray<'a>,
) {
    guarded(env, |env| {
        with_source(env, &source, &buffer, |source| {
            objects::with(id, |decoder: &mut Decoder| decoder.read_header(source))
        })
    })
}

#[jni_mangle("lzofs.hadoop.Decoder")]
pub fn read<'a>(
    env: EnvUnowned<'a>,
    _: JObject<'a>,
    id: jlong,
    source: JObject<'a>,
    buffer: JByteArray<'a>,
    target: JByteArray<'a>,
    at: jint,
    room: jint,
    line_ends: JCharArray<'a>,
) -> jlong {
    guarded(env, |env| {
        with_source(env, &source, &buffer, |source| {
            objects::with(id, |decoder: &mut Decoder| {
                let finds_lines = !line_ends.is_null();
                let (piece, ends) = decoder.next_piece(source, room as usize, finds_lines)?;
                java::copy_to(source.env, piece, &target, at)?;
                if finds_lines {
                    line_ends.set_region(source.env, 0, ends).map_err(failed)?;
                }
                let counts = (ends.len() as jlong) << 32 | piece.len() as jlong;
                decoder.free_buffers_if_done();
                Ok(counts)
            })
        })
    })
}

#[jni_mangle("lzofs.hadoop.Decoder")]
pub fn block_offset<'a>(env: EnvUnowned<'a>, _: JObject<'a>, id: jlong) -> jlong {
    guarded(env, |_| {
        objects::with(
            id,
            |decoder: &mut Decoder| Ok(decoder.block_offset as jlong),
        )
    })
}

#[jni_mangle("lzofs.hadoop.Decoder")]
pub fn move_to<'a>(env: EnvUnowned<'a>, _: JObject<'a>, id: jlong, offset: jlong) {
    guarded(env, |_| {
        objects::with(id, |decoder: &mut Decoder| {
            decoder.move_to(u64::try_from(offset).map_err(failed)?);
            Ok(())
        })
    })
}

#[jni_mangle("lzofs.hadoop.Decoder")]
pub fn warnings<'a>(env: EnvUnowned<'a>, _: JObject<'a>, id: jlong) -> JString<'a> {
    guarded(env, |env| {
        let warnings = objects::with(id, |decoder: &mut Decoder| Ok(decoder.warnings()))?;
        env.new_string(warnings.join("; ")).map_err(failed)
    })
}

#[jni_mangle("lzofs.hadoop.Decoder")]
pub fn decode_chunk<'a>(
    env: EnvUnowned<'a>,
    _: JObject<'a>,
    chunk: JByteArray<'a>,
) -> JByteArray<'a> {
    guarded(env, |env| {
        let chunk = env.convert_byte_array(chunk).map_err(failed)?;
        let content = decoder::decode_chunk(&chunk)?;
        env.byte_array_from_slice(&content).map_err(failed)
    })
}

#[jni_mangle("lzofs.hadoop.Decoder")]
pub fn index<'a>(
    env: EnvUnowned<'a>,
    _: JObject<'a>,
    source: JObject<'a>,
    buffer: JByteArray<'a>,
    allowed: jint,
) -> JByteArray<'a> {
    guarded(env, |env| {
        let scan = |source: &mut java::Source<'_, '_>| index::make(source, tolerance(allowed));
        match with_source(env, &source, &buffer, scan)? {
            Some(index) => env.byte_array_from_slice(&index).map_err(failed),
            None => Ok(JByteArray::default()),
        }
    })
}

#[jni_mangle("lzofs.hadoop.Decoder")]
pub fn is_last_block<'a>(
    env: EnvUnowned<'a>,
    _: JObject<'a>,
    source: JObject<'a>,
    buffer: JByteArray<'a>,
    offset: jlong,
    allowed: jint,
) -> jboolean {
    guarded(env, |env| {
        with_source(env, &source, &buffer, |source| {
            index::is_last_block(source, u64::try_from(offset).ok(), tolerance(allowed))
        })
    })
}

#[jni_mangle("lzofs.hadoop.Encoder")]
pub fn open_encoder<'a>(
    env: EnvUnowned<'a>,
    _: JObject<'a>,
    level: jint,
    is_lzop: jboolean,
) -> jlong {
    guarded(env, |_| {
        Ok(objects::insert(Encoder::new(level as u8, is_lzop)))
    })
}

#[jni_mangle("lzofs.hadoop.Encoder")]
pub fn compress<'a>(
    env: EnvUnowned<'a>,
    _: JObject<'a>,
    id: jlong,
    content: JByteArray<'a>,
    len: jint,
) -> jint {
    guarded(env, |env| {
        objects::with(id, |encoder: &mut Encoder| {
            java::copy_from(env, &content, encoder.input(len as usize)?)?;
            encoder.encode();
            Ok(encoder.output.len() as jint)
        })
    })
}

#[jni_mangle("lzofs.hadoop.Encoder")]
pub fn copy_result<'a>(env: EnvUnowned<'a>, _: JObject<'a>, id: jlong, output: JByteArray<'a>) {
    guarded(env, |env| {
        objects::with(id, |encoder: &mut Encoder| {
            java::copy_to(env, &encoder.output, &output, 0)
        })
    })
}

#[jni_mangle("lzofs.hadoop.Encoder")]
pub fn lzop_header<'a>(env: EnvUnowned<'a>, _: JObject<'a>, level: jint) -> JByteArray<'a> {
    guarded(env, |env| {
        let header = encoder::packing(level as u8).header(Label::PIPE);
        env.byte_array_from_slice(&header).map_err(failed)
    })
}

#[jni_mangle("lzofs.hadoop.Encoder")]
pub fn lzop_end_marker<'a>(env: EnvUnowned<'a>, _: JObject<'a>) -> JByteArray<'a> {
    guarded(env, |env| {
        env.byte_array_from_slice(&END_MARKER).map_err(failed)
    })
}
