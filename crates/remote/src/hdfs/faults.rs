//! What each of HDFS's errors means to a caller.

use std::io::ErrorKind;

use hdfs_native::HdfsError;
use lzofs_format::error::Error;

use crate::backend::{Attempt, Fault};
use crate::keys::{absent, taken};
use crate::retry::Meter;

pub const NO_DATA_NODE: &str = "no DataNode that holds the block answers";

pub fn fault(error: impl Into<HdfsError>) -> Fault {
    use HdfsError::*;
    let error = error.into();
    let refused = |why: &str| Error::new(ErrorKind::PermissionDenied, first_line(why));
    match &error {
        FileNotFound(_) => absent().into(),
        AlreadyExists(_) => taken().into(),
        PermissionDenied(trace) => refused(trace).into(),
        RPCError(class, trace) | FatalRPCError(class, trace) => {
            let message = if trace.is_empty() {
                class
            } else {
                first_line(trace)
            };
            match class.rsplit(['.', '$']).next().unwrap_or_default() {
                "FileNotFoundException" => absent().into(),
                "AccessControlException" | "AuthorizationException" | "InvalidToken" => {
                    refused(message).into()
                }
                "StandbyException"
                | "ObserverRetryOnActiveException"
                | "RetriableException"
                | "SafeModeException" => Fault::passing(message),
                _ => Error::failed(message).into(),
            }
        }
        GSSAPIError(_, _, why) => refused(&format!("the Kerberos login failed: {why}")).into(),
        SASLError(_) | NoSASLMechanism => refused(&error.to_string()).into(),
        // The rest of this message is a dump of the block's locations.
        DataTransferError(message) if message.starts_with("All DataNodes failed") => {
            Fault::passing(NO_DATA_NODE)
        }
        IOError(_)
        | LookupError(_)
        | DataTransferError(_)
        | ChecksumError
        | BlocksNotFound(_)
        | OperationFailed(_)
        | ErasureCodingError(_) => Fault::passing(error),
        _ => Error::failed(error).into(),
    }
}

/// A server's message goes on with its stack trace.
fn first_line(message: &str) -> &str {
    message.lines().next().unwrap_or_default()
}

pub async fn request<T>(call: impl Future<Output = hdfs_native::Result<T>>) -> Attempt<T> {
    Meter::current().count_request();
    call.await.map_err(fault)
}
