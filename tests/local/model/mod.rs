//! Random trees, options and operations on real mounts, against a model written from the spec.
//! `LZOFS_MODEL_SEED` picks another first seed.

mod file;
mod options;
mod shown;

use std::collections::BTreeSet;
use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::FileExt;

use fastrand::Rng;
use rustix::io::Errno;

use file::SourceFile;
use options::Options;
use shown::{Entry, FOLDERS, Sources, shown};
use support::mount::Mount;
use support::sample_tree::{SampleTree, errno, let_changes_show};
use support::{assert_same, names_in};

const SEEDS: u64 = 16;
const ROUNDS: usize = 4;
const MAX_HANDLES: usize = 24;
/// Chosen to get in each other's way.
const NAMES: [&str; 14] = [
    "a",
    "a.lzo",
    "a.LZO",
    "a.lzo.lzo",
    "a.lzo.index",
    ".a.lzo.index.crc",
    "a.lzo.splits",
    "b.csv",
    "b.csv.lzo",
    "b.csv.Lzo",
    "c.2016.lzo",
    "c.tar.gz.lzo",
    "d.lzo",
    ".lzo",
];

struct Handle {
    file: File,
    path: String,
    source: String,
    bytes: Vec<u8>,
    may_be_stale: bool,
}

impl Handle {
    fn check_some_range(&self, rng: &mut Rng) {
        let offset = rng.usize(..self.bytes.len() + 10);
        let max_len = rng.choice([10, 5000, 300_000]).unwrap();
        let len = rng.usize(1..max_len);
        let expected = self.bytes.get(offset..).unwrap_or_default();
        let expected = &expected[..len.min(expected.len())];
        let mut actual = Vec::new();
        match read_range(&self.file, offset, len, &mut actual) {
            Ok(()) => assert_same(&actual, expected, &self.path),
            failure => {
                assert_eq!(errno(failure), Some(Errno::STALE), "{}", self.path);
                assert!(self.may_be_stale, "{} is stale", self.path);
                assert!(expected.starts_with(&actual), "{}", self.path);
            }
        }
    }
}

fn read_range(file: &File, offset: usize, len: usize, out: &mut Vec<u8>) -> io::Result<()> {
    let mut buffer = vec![0; len];
    while out.len() < len {
        match file.read_at(&mut buffer[out.len()..], (offset + out.len()) as u64)? {
            0 => break,
            read => out.extend(&buffer[out.len()..][..read]),
        }
    }
    Ok(())
}

struct Run {
    rng: Rng,
    options: Options,
    sources: Sources,
    /// Every path that the mount has had to show.
    once_shown: BTreeSet<String>,
    handles: Vec<Handle>,
    mount: Mount,
    tree: SampleTree,
}

impl Run {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let options = Options::random(&mut rng);
        println!("seed {seed}: {options:?}");
        let tree = SampleTree::new();
        fs::create_dir_all(tree.path(FOLDERS[2])).unwrap();
        let arguments = options.arguments();
        Self {
            mount: tree.mount(&Vec::from_iter(arguments.iter().map(String::as_str))),
            rng,
            options,
            sources: Sources::new(),
            once_shown: BTreeSet::new(),
            handles: Vec::new(),
            tree,
        }
    }

    fn change_a_file(&mut self) {
        let rng = &mut self.rng;
        let path = [rng.choice(FOLDERS).unwrap(), rng.choice(NAMES).unwrap()].concat();
        let place = self.tree.path(&path);
        let mut file = SourceFile::random(rng);
        let (mut is_append, mut is_deleted) = (false, false);
        match (self.sources.remove(&path), rng.u8(..6)) {
            (Some(old), 0 | 1) => {
                let len = old.bytes.len();
                (file, is_append) = (old, true);
                file.append_member(rng);
                let mut end = OpenOptions::new().append(true).open(place).unwrap();
                end.write_all(&file.bytes[len..]).unwrap();
            }
            (Some(_), 2 | 3) => {
                fs::remove_file(place).unwrap();
                is_deleted = true;
            }
            (_, 4) => fs::write(place, &file.bytes).unwrap(),
            _ => fs::rename(self.tree.put("new", &file.bytes), place).unwrap(),
        }
        for handle in &mut self.handles {
            handle.may_be_stale |= handle.source == path && !is_append;
        }
        if !is_deleted {
            self.sources.insert(path, file);
        }
    }

    fn check_handles(&mut self) {
        for handle in &self.handles {
            handle.check_some_range(&mut self.rng);
        }
    }

    fn check_tree(&mut self) {
        let shown = shown(&self.sources, &self.options);
        let check_listing = |folder: &str| {
            let paths = shown.keys().filter_map(|path| path.strip_prefix(folder));
            let names = Vec::from_iter(paths.filter(|name| !name.contains('/')));
            assert_eq!(names_in(&self.mount.path(folder)), names, "in {folder}");
        };
        self.once_shown.extend(shown.keys().cloned());
        let known: BTreeSet<_> = self.once_shown.iter().chain(self.sources.keys()).collect();
        let mut paths = Vec::from_iter(known);
        self.rng.shuffle(&mut paths);
        for path in paths {
            let status = fs::metadata(self.mount.path(path));
            let (bytes, source) = match shown.get(path) {
                None => {
                    let is_absent = matches!(errno(status), Some(Errno::NOENT | Errno::NOTDIR));
                    assert!(is_absent, "{path} is shown");
                    continue;
                }
                Some(Entry::Folder) => {
                    check_listing(&format!("{path}/"));
                    continue;
                }
                Some(Entry::Real(bytes)) => (bytes, None),
                Some(Entry::View { source, bytes }) => (bytes, Some(source)),
            };
            assert_eq!(status.unwrap().len(), bytes.len() as u64, "size of {path}");
            let handle = Handle {
                file: File::open(self.mount.path(path)).unwrap(),
                path: path.clone(),
                source: source.cloned().unwrap_or_default(),
                bytes: bytes.clone(),
                may_be_stale: false,
            };
            // A handle that is kept is left unread, so that no cache can answer for it later.
            let odds = if path.contains("/part-") { 30 } else { 3 };
            if source.is_some() && self.rng.u8(..odds) == 0 {
                self.handles.push(handle);
            } else {
                handle.check_some_range(&mut self.rng);
                assert_same(&self.mount.read(path), bytes, path);
            }
        }
        check_listing("");
        self.rng.shuffle(&mut self.handles);
        self.handles.truncate(MAX_HANDLES);
    }
}

fn run(seed: u64) {
    let mut run = Run::new(seed);
    for round in 0..ROUNDS {
        for _ in 0..25 {
            run.change_a_file();
        }
        run.check_handles();
        if round > 0 {
            let_changes_show();
        }
        run.check_tree();
        if run.rng.bool() {
            run.check_handles();
        }
    }
}

#[test]
fn mounts_behave_as_the_model_does() {
    let first = std::env::var("LZOFS_MODEL_SEED").map_or(0, |seed| seed.parse().unwrap());
    // Most of a run is waiting for changes to show, so all go at once.
    std::thread::scope(|scope| {
        for seed in first..first + SEEDS {
            let thread = std::thread::Builder::new().name(format!("seed {seed}"));
            thread.spawn_scoped(scope, move || run(seed)).unwrap();
        }
    });
}
