//! The namespace with no mount, over a storage in memory.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use lzofs_core::client::{Client, Settings};
use lzofs_core::split::{SplitPolicy, SplitRules};
use lzofs_format::cuts::SplitSize;
use lzofs_format::error::Error;
use lzofs_samples::memory::MemoryStorage;
use lzofs_samples::{crc_of, deflate, member, member_with, text};
use lzofs_storage::{Found, Location, Profile};
use lzofs_table::Views;
use rustix::io::Errno;

use super::{Caller, Config, ROOT, Result, Vfs};

const CALLER: Caller = Caller { thread: 1 };
const ALL_VIEWS: Views = Views {
    lzo: true,
    index: true,
    plain: true,
    splits: true,
};

fn mount(storage: &Arc<MemoryStorage>, is_table: bool) -> Vfs {
    let config = Config {
        root: Location::Path("/".into()),
        mountpoint: "/nowhere".into(),
        views: if is_table { Views::PLAIN } else { ALL_VIEWS },
        is_table,
        selection: Default::default(),
        splits: SplitPolicy {
            rules: SplitRules::lines(SplitSize::AtMostParts(NonZeroU64::new(2).unwrap())),
            csv_glob: None,
        },
        allow_other: false,
        write_index: false,
        client: Settings::for_threads(1),
    };
    let client = Client::new(config.client.clone());
    Vfs::over(Found::Folder(storage.root()), client, config).unwrap()
}

fn names(vfs: &Vfs, inode: u64) -> Result<Vec<OsString>> {
    let (handle, mut names) = (vfs.open_folder(inode)?, Vec::new());
    let listed = vfs.read_folder(handle, 0, |_, _, _, name| {
        names.push(name.to_owned());
        false
    });
    // The kernel asks again, to hear that nothing follows.
    let listed =
        listed.and_then(|()| vfs.read_folder(handle, names.len() as u64, |_, _, _, _| true));
    vfs.close(handle);
    listed.map(|()| names.split_off(2))
}

fn bytes(vfs: &Vfs, inode: u64, size: u64) -> Result<Vec<u8>> {
    let (handle, _) = vfs.open(inode, CALLER)?;
    let slices = vfs.read(handle, 0, size as u32 + 1, false);
    vfs.close(handle);
    Ok(slices?
        .slices()
        .iter()
        .flat_map(|slice| slice.to_vec())
        .collect())
}

#[derive(Debug, PartialEq, Eq)]
enum Seen {
    Names(Vec<OsString>),
    Size(u64),
    Bytes(Vec<u8>),
}

type Answers = BTreeMap<(PathBuf, &'static str), Result<Seen>>;

/// Asks all that `find` and `cat` would, and goes on past errors.
fn explore(vfs: &Vfs, inode: u64, path: &Path, answers: &mut Answers) {
    let listed = names(vfs, inode);
    answers.insert((path.into(), "list"), listed.clone().map(Seen::Names));
    for name in listed.unwrap_or_default() {
        let (path, found) = (path.join(&name), vfs.lookup(inode, &name, CALLER));
        let size = found.and_then(|found| vfs.attr(found.inode));
        answers.insert(
            (path.clone(), "stat"),
            size.map(|attr| Seen::Size(attr.status.size())),
        );
        match found {
            Ok(attr) if attr.status.is_file() => {
                let read = bytes(vfs, attr.inode, attr.status.size());
                answers.insert((path, "read"), read.map(Seen::Bytes));
            }
            Ok(attr) => explore(vfs, attr.inode, &path, answers),
            Err(_) => {}
        }
    }
}

fn answers(vfs: &Vfs) -> Answers {
    let mut answers = Answers::new();
    explore(vfs, ROOT, Path::new(""), &mut answers);
    answers
}

fn sample(profile: Profile) -> Arc<MemoryStorage> {
    let (storage, content) = (MemoryStorage::new(profile), text(1, 9000));
    let unchecked = member_with(0, content.chunks(2000));
    storage.write("a.csv.lzo", &member(content.chunks(1000)));
    storage.write("dt=1/b.lzo", &unchecked);
    storage.write("dt=1/.b.lzo.crc", &crc_of(&unchecked));
    storage.write("dt=1/c.lzo_deflate", &deflate(content.chunks(3000), 2000));
    storage.write("dt=1/000000_0", &unchecked);
    storage.write("dt=1/empty.lzo", &member([]));
    storage.write("plain.txt", &content);
    storage
}

#[test]
fn no_failed_call_of_the_storage_gives_a_wrong_size_byte_or_name() {
    let failures = [Error::failed("no errno"), Errno::MFILE.into()];
    for profile in [Profile::DISK, Profile::network(4)] {
        for is_table in [false, true] {
            let storage = sample(profile);
            let truth = answers(&mount(&storage, is_table));
            assert!(truth.len() > 12 && truth.values().all(|answer| answer.is_ok()));
            let mut failed_calls = 0;
            for call in 0..storage.requests.load(Relaxed) {
                let storage = sample(profile);
                let vfs = mount(&storage, is_table);
                let failing = call + storage.requests.load(Relaxed);
                let failure = failures[call as usize % 2].clone();
                storage.on_request(move |request| {
                    (request.number != failing)
                        .then_some(())
                        .ok_or(failure.clone())
                });
                for (question, mut answer) in answers(&vfs) {
                    // A file that cannot be read is listed, though it may prove to hold no rows.
                    if is_table && question.0.ends_with("empty") {
                        continue;
                    } else if is_table && let Ok(Seen::Names(names)) = &mut answer {
                        names.retain(|name| name != "empty");
                    }
                    match answer {
                        Err(Errno::IO | Errno::MFILE) => {
                            failed_calls += 1;
                            assert!(
                                vfs.reports.errors.load(Relaxed) > 0,
                                "{question:?} is not logged"
                            );
                        }
                        // A stand-in, and its open, which sends the kernel back to look again.
                        Ok(Seen::Size(size)) if matches!(truth[&question], Ok(Seen::Size(true_size)) if size > true_size) => {
                            failed_calls += 1
                        }
                        Err(Errno::STALE) if question.1 == "read" => {}
                        answer => assert!(
                            answer == truth[&question],
                            "call {call}, {question:?}: {:?}",
                            answer.err()
                        ),
                    }
                }
                storage.on_request(|_| Ok(()));
                while vfs.backlog.unfinished() > 0 {
                    std::thread::yield_now();
                }
                assert!(
                    answers(&vfs) == truth,
                    "the failure of call {call} was remembered"
                );
            }
            assert!(failed_calls > 20, "{failed_calls}");
        }
    }
}

#[test]
fn listing_remote_names_reads_no_file() {
    let storage = sample(Profile::network(4));
    let vfs = mount(&storage, false);
    assert_eq!(names(&vfs, ROOT).unwrap().len(), 6);
    assert_eq!(
        (vfs.backlog.unfinished(), storage.reads.load(Relaxed)),
        (0, 0)
    );
}

#[test]
fn a_replaced_object_gives_its_reader_estale() {
    let storage = sample(Profile::DISK);
    let vfs = mount(&storage, false);
    let inode = vfs.lookup(ROOT, "a.csv".as_ref(), CALLER).unwrap().inode;
    let (handle, _) = vfs.open(inode, CALLER).unwrap();
    storage.write("a.csv.lzo", &member(text(2, 9000).chunks(1000)));
    assert_eq!(vfs.read(handle, 0, 100, false).err(), Some(Errno::STALE));
}
