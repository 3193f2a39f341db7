//! Where the mount depends on what the kernel does.

mod confined;
mod direct;
mod hung;
mod inodes;
mod listing;
mod sources;
mod trace;
