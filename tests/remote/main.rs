//! Remote sources through the built binary, on the servers of `scripts/with-servers`.

mod breakdowns;
mod clouds;
mod costs;
mod credentials;
mod faults;
mod hdfs;
mod hdfs_files;
mod journeys;
mod names;
mod rig;
mod store;
mod uploads;
mod web;
