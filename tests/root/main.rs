//! The tests that need root. `scripts/run-test` runs them through `sudo` for other users.

mod fstab;
mod kernel;
mod other_users;
mod user_mount;
