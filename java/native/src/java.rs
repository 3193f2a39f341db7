//! Java's exceptions, arrays and `Source`, as the rest of the library uses them.

use std::sync::OnceLock;

use jni::errors::ThrowRuntimeExAndDefault;
use jni::objects::{JByteArray, JMethodID, JObject};
use jni::signature::{Primitive, ReturnType};
use jni::strings::JNIString;
use jni::sys::jint;
use jni::{Env, EnvUnowned, JValue, jni_sig, jni_str};
use lzofs_format::error::{Error, Result};

pub fn failed(cause: impl ToString) -> Error {
    Error::failed(cause)
}

/// Runs a native method. An error becomes an `IOException`, unless Java has already thrown, and a
/// panic becomes a `RuntimeException`.
pub fn guarded<'a, T: Default + 'a>(
    mut env: EnvUnowned<'a>,
    work: impl FnOnce(&mut Env<'a>) -> Result<T>,
) -> T {
    let outcome = env.with_env(|env| match work(env) {
        Ok(value) => Ok(value),
        Err(_) if env.exception_check() => Ok(T::default()),
        Err(error) => {
            let message = JNIString::new(error.to_string());
            let thrown = env.throw_new(jni_str!("java/io/IOException"), message);
            thrown.map(|()| T::default())
        }
    });
    outcome.resolve::<ThrowRuntimeExAndDefault>()
}

/// Copies `bytes` into `array`, from `at` on.
pub fn copy_to(env: &Env<'_>, bytes: &[u8], array: &JByteArray<'_>, at: jint) -> Result<()> {
    // SAFETY: `u8` and `i8` have the same layout, and every bit pattern is valid for both.
    let signed = unsafe { std::slice::from_raw_parts(bytes.as_ptr().cast(), bytes.len()) };
    array.set_region(env, at, signed).map_err(failed)
}

/// Fills `bytes` from the start of `array`.
pub fn copy_from(env: &Env<'_>, array: &JByteArray<'_>, bytes: &mut [u8]) -> Result<()> {
    // SAFETY: as in `copy_to`, and `bytes` is not used while this borrow of it lasts.
    let signed = unsafe { std::slice::from_raw_parts_mut(bytes.as_mut_ptr().cast(), bytes.len()) };
    array.get_region(env, 0, signed).map_err(failed)
}

/// An `lzofs.hadoop.Source`, with the array through which its bytes come.
pub struct Source<'call, 'a> {
    pub env: &'call mut Env<'a>,
    object: &'call JObject<'a>,
    buffer: &'call JByteArray<'a>,
}

impl Source<'_, '_> {
    /// Reads some bytes from `offset` on; none only past the end.
    pub fn read(&mut self, offset: u64, bytes: &mut [u8]) -> Result<usize> {
        let wanted = bytes.len().min(jint::MAX as usize) as jint;
        let arguments = [
            JValue::Long(offset as i64).as_jni(),
            JValue::Object(self.buffer).as_jni(),
            JValue::Int(wanted).as_jni(),
        ];
        let (method, int) = (self.read_method()?, ReturnType::Primitive(Primitive::Int));
        // SAFETY: the object is a `Source`, and the method is its `int read(long, byte[], int)`.
        let count =
            unsafe { (self.env).call_method_unchecked(self.object, method, int, &arguments) };
        let count = count.and_then(|count| count.i()).map_err(failed)? as usize;
        copy_from(self.env, self.buffer, &mut bytes[..count])?;
        Ok(count)
    }

    /// Looked up once, since indexing calls it for each block. It stays valid, because a library is
    /// unloaded with the classes that it serves.
    fn read_method(&mut self) -> Result<JMethodID> {
        static READ: OnceLock<JMethodID> = OnceLock::new();
        if let Some(method) = READ.get() {
            return Ok(*method);
        }
        let class = self.env.get_object_class(self.object).map_err(failed)?;
        let method = (self.env).get_method_id(&class, jni_str!("read"), jni_sig!("(J[BI)I"));
        let method = method.map_err(failed)?;
        Ok(*READ.get_or_init(|| method))
    }
}

/// Lets the source throw the error of `work`, since it knows the file's name. What the source
/// itself threw in a read stays as it is.
pub fn with_source<'a, T>(
    env: &mut Env<'a>,
    object: &JObject<'a>,
    buffer: &JByteArray<'a>,
    work: impl FnOnce(&mut Source<'_, 'a>) -> Result<T>,
) -> Result<T> {
    let result = work(&mut Source {
        env,
        object,
        buffer,
    });
    if let Err(error) = &result
        && !env.exception_check()
    {
        let cause = match error {
            Error::Damaged(damage) => damage.advising(
                "lzofs.allow.unterminated=true",
                "lzofs.allow.truncated=true",
            ),
            other => other.to_string(),
        };
        let cause = env.new_string(cause).map_err(failed)?;
        let (name, signature) = (jni_str!("fail"), jni_sig!("(Ljava/lang/String;)V"));
        (env.call_method(object, name, signature, &[(&cause).into()])).map_err(failed)?;
    }
    result
}
