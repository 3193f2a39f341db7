//! S3, Google Cloud Storage, Azure, web servers and HDFS as folders and objects. Each is a
//! [`Backend`](backend::Backend); retries, kept listings and uploads are built once, above that.
//! Async code starts and ends here.

pub mod backend;
#[cfg(feature = "http")]
mod bucket;
#[cfg(feature = "http")]
mod clouds;
mod completion;
mod folder;
#[cfg(feature = "hdfs")]
mod hdfs;
mod keys;
mod listings;
mod lookup;
mod object;
#[cfg(feature = "http")]
mod refusal;
mod retry;
mod runtime;
mod site;
mod sites;
mod subtrees;
#[cfg(feature = "http")]
mod tls;
#[cfg(feature = "http")]
mod transport;
mod upload;
#[cfg(feature = "http")]
mod web;
#[cfg(feature = "http")]
mod xml;

pub use sites::connect;
