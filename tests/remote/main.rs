//! Remote sources through the built binary, on the servers of `scripts/with-servers`.

mod aws_settings;
mod azure;
mod breakdowns;
mod convert;
mod costs;
mod credentials;
mod faults;
mod google;
mod hdfs;
mod hdfs_files;
mod journeys;
mod kerberos;
mod names;
mod rig;
mod store;
mod uploads;
mod volumes;
mod web;
