//! The tests that need neither a server nor root. They share one process, so a test that changes
//! the process itself starts with `support::rerun_in_own_process`.

mod changing;
mod commands;
mod compress_command;
mod csv_parts;
mod damage;
mod faults;
mod forking;
mod index_command;
mod lazy_indexing;
mod lifecycle;
mod limits;
mod lzop_command;
mod model;
mod names;
mod ordinary_trouble;
mod real_lzop;
mod salvage;
mod systemd;
mod tables;
mod tail;
mod volumes;
