//! How every report names a file in JSON.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use serde_json::{Map, Value};

/// An object that starts with the path. JSON cannot hold a name that is not UTF-8, so such a
/// name also comes as `path_hex`.
pub fn json_about(path: &Path, fields: Value) -> Value {
    let mut object = Map::from_iter([("path".to_owned(), path.to_string_lossy().into())]);
    if path.to_str().is_none() {
        let digits = hex::encode(path.as_os_str().as_bytes());
        object.insert("path_hex".to_owned(), digits.into());
    }
    if let Value::Object(fields) = fields {
        object.extend(fields);
    }
    object.into()
}
