//! The native methods of the classes in `lzofs.hadoop`. They convert arguments and errors, and
//! leave every decision about a file to `lzofs-format`.
//!
//! The library starts no thread and opens nothing: it pulls bytes from a Java `Source` during a
//! call. Every method runs inside [`guarded`], so a panic becomes a Java exception.

mod decoder;
mod encoder;
mod java;
mod line_ends;
mod memory;
mod objects;
mod window;

use jni::objects::{JByteArray, JCharArray, JObject, JString};
use jni::sys::{jboolean, jint, jlong};
use jni::{EnvUnowned, jni_mangle};
use lzofs_format::lzop::{END_MARKER, Label};
use lzofs_format::{SplitWalker, Walker};

use decoder::Decoder;
use encoder::Encoder;
use java::{failed, guarded, with_source};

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
pub fn open_decoder<'a>(
    env: EnvUnowned<'a>,
    _: JObject<'a>,
    from: jlong,
    next_from: jlong,
    must_scan: jboolean,
    allow_truncated: jboolean,
) -> jlong {
    guarded(env, |_| {
        let walker = match (from, next_from) {
            (0, jlong::MAX) => Walker::default().into(),
            _ => SplitWalker::new(from as u64..next_from as u64, !must_scan),
        };
        let decoder = Decoder::new(walker, from > 0, allow_truncated);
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
) -> jint {
    guarded(env, |env| {
        let room = buffer.len(env).map_err(failed)?;
        with_source(env, &source, &buffer, |source| {
            objects::with(id, |decoder: &mut Decoder| {
                let piece = decoder.next_piece(source, room)?;
                java::copy_to(source.env, piece, &buffer)?;
                let len = piece.len();
                decoder.free_buffers_if_done();
                Ok(len as jint)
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
    allow_truncated: jboolean,
) -> JByteArray<'a> {
    guarded(env, |env| {
        let scan = |source: &mut java::Source<'_, '_>| decoder::index(source, allow_truncated);
        match with_source(env, &source, &buffer, scan)? {
            Some(index) => env.byte_array_from_slice(&index).map_err(failed),
            None => Ok(JByteArray::default()),
        }
    })
}

#[jni_mangle("lzofs.hadoop.FastLineReader")]
pub fn find_ends<'a>(
    env: EnvUnowned<'a>,
    _: JObject<'a>,
    piece: JByteArray<'a>,
    len: jint,
    ends: JCharArray<'a>,
) -> jint {
    guarded(env, |env| {
        let mut bytes = vec![0; len as usize];
        java::copy_from(env, &piece, &mut bytes)?;
        let found = line_ends::find(&bytes);
        ends.set_region(env, 0, &found).map_err(failed)?;
        Ok(found.len() as jint)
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
            java::copy_to(env, &encoder.output, &output)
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
