//! The conformance corpus, through a real mount and through the commands.
//!
//! The corpus is not part of the project: `make conformance CORPUS=DIR` runs these tests.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Read;
use std::path::PathBuf;

use sha2::{Digest, Sha256};
use support::mount::Mount;
use support::{json, lzofs, read_until_error, succeed, with_input};

fn corpus() -> PathBuf {
    std::env::var_os("LZOFS_CORPUS")
        .expect("LZOFS_CORPUS must name the corpus")
        .into()
}

fn table(name: &str) -> Vec<Vec<String>> {
    let text = fs::read_to_string(corpus().join(name)).unwrap();
    let rows = text
        .lines()
        .skip(1)
        .map(|line| line.split('\t').map(String::from).collect());
    let rows: Vec<Vec<String>> = rows.collect();
    assert!(!rows.is_empty(), "{name} has no rows");
    rows
}

fn sha256(bytes: &[u8]) -> String {
    Sha256::digest(bytes)
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

struct Expected {
    file: String,
    outcome: String,
    good_bytes: usize,
    sha256: String,
    index_sha256: Option<String>,
}

impl Expected {
    fn all() -> impl Iterator<Item = Self> {
        Self::from_table("expected.tsv").chain(Self::from_table("tables.tsv"))
    }

    fn from_table(name: &str) -> impl Iterator<Item = Self> + use<> {
        table(name).into_iter().map(|row| Self {
            file: row[0].clone(),
            outcome: row[1].clone(),
            good_bytes: row[2].parse().unwrap(),
            sha256: row[3].clone(),
            index_sha256: row.get(4).cloned().filter(|hash| hash != "-"),
        })
    }

    fn ends_cleanly(&self, allow_truncated: bool) -> bool {
        matches!(&*self.outcome, "ok" | "warning") || allow_truncated && self.outcome == "truncated"
    }

    #[track_caller]
    fn assert_good_bytes(&self, bytes: &[u8]) {
        assert_eq!(bytes.len(), self.good_bytes, "{}", self.file);
        assert_eq!(sha256(bytes), self.sha256, "{}", self.file);
    }

    /// Damage that only decoding finds may cost the rest of its page.
    #[track_caller]
    fn assert_good_pages(&self, bytes: &[u8]) {
        if self.outcome != "corrupt" || bytes.len() >= self.good_bytes {
            return self.assert_good_bytes(bytes);
        }
        let cat = lzofs().arg("cat").arg(corpus().join(&self.file)).output();
        let good = cat.unwrap().stdout;
        self.assert_good_bytes(&good);
        assert!(
            good.starts_with(bytes) && good.len() - bytes.len() < 4096,
            "{}",
            self.file
        );
    }
}

fn check_mount(allow_truncated: bool) {
    let options = ["--split-size=50000", "--allow-truncated"];
    let mount = Mount::new(corpus(), &options[..1 + usize::from(allow_truncated)]);
    for row in Expected::all() {
        let file = &row.file;
        let expected_error = (!row.ends_cleanly(allow_truncated)).then_some(libc::EIO);
        let plain = mount.path(file.rsplit_once(".lzo").unwrap().0);
        let (bytes, end) = read_until_error(&plain);
        row.assert_good_pages(&bytes);
        assert_eq!(
            end.err().and_then(|e| e.raw_os_error()),
            expected_error,
            "{file}"
        );

        // A reader that trusts the size must meet the error too.
        let mut sized = vec![0; fs::metadata(&plain).unwrap().len() as usize];
        let end = File::open(&plain).unwrap().read_exact(&mut sized);
        assert_eq!(
            end.err().and_then(|e| e.raw_os_error()),
            expected_error,
            "{file}"
        );

        let parts: Vec<_> = mount
            .part_paths(file)
            .iter()
            .map(|p| read_until_error(p))
            .collect();
        let first_bad = parts.iter().position(|(_, end)| end.is_err());
        assert_eq!(first_bad.is_some(), expected_error.is_some(), "{file}");
        let up_to_the_damage = parts
            .iter()
            .take(first_bad.map_or(usize::MAX, |bad| bad + 1));
        row.assert_good_pages(
            &up_to_the_damage
                .flat_map(|part| part.0.clone())
                .collect::<Vec<_>>(),
        );

        assert!(
            mount.read(file) == fs::read(corpus().join(file)).unwrap(),
            "{file}"
        );
        let index = match file.ends_with(".lzo") {
            true => mount.read(format!("{file}.index")),
            false => Vec::new(),
        };
        assert!(
            row.index_sha256
                .as_ref()
                .is_none_or(|hash| *hash == sha256(&index)),
            "{file}"
        );
        assert!(row.outcome != "unreadable" || index.is_empty(), "{file}");

        let log = mount.log();
        let lines = log
            .lines()
            .filter(|line| line.contains(&format!("{file}:")))
            .count();
        assert_eq!(lines, usize::from(row.outcome != "ok"), "{file}");
    }
}

#[test]
fn every_file_gives_its_good_bytes_through_a_mount() {
    check_mount(false);
}

#[test]
fn allow_truncated_changes_only_truncated_files() {
    check_mount(true);
}

#[test]
fn verify_and_cat_agree_with_every_row() {
    for row in Expected::all() {
        let path = corpus().join(&row.file);
        let exit_code = Some(i32::from(!row.ends_cleanly(false)));
        let verify = lzofs()
            .args(["verify", "--json"])
            .arg(&path)
            .output()
            .unwrap();
        let report = &json(&verify.stdout)[0];
        assert_eq!(report["outcome"], row.outcome, "{}", row.file);
        assert_eq!(report["good_bytes"], row.good_bytes, "{}", row.file);
        assert_eq!(verify.status.code(), exit_code, "{}", row.file);

        let from_file = lzofs().arg("cat").arg(&path).output().unwrap();
        let from_pipe = with_input(lzofs().args(["cat", "-"]), &fs::read(&path).unwrap());
        // A pipe has no `.crc` beside it, and an empty one is a failure.
        let crc = path.with_file_name(format!(".{}.crc", path.file_name().unwrap().display()));
        let is_same_on_a_pipe = !crc.exists() && path.metadata().unwrap().len() > 0;
        for cat in [Some(from_file), is_same_on_a_pipe.then_some(from_pipe)]
            .into_iter()
            .flatten()
        {
            row.assert_good_bytes(&cat.stdout);
            assert_eq!(cat.status.code(), exit_code, "{}", row.file);
            assert_eq!(cat.stderr.is_empty(), row.outcome == "ok", "{}", row.file);
        }
    }
}

#[test]
fn index_writes_what_hadoop_wrote() {
    let folder = support::mount::folder();
    for row in Expected::from_table("expected.tsv") {
        let copy = folder.path().join(row.file.replace('/', "-"));
        fs::copy(corpus().join(&row.file), &copy).unwrap();
        let run = lzofs()
            .args(["index", "--verify"])
            .arg(&copy)
            .output()
            .unwrap();
        let has_several_members = String::from_utf8_lossy(&run.stderr).contains("members");
        let index = fs::read(copy.with_extension("lzo.index")).ok();
        assert_eq!(index.is_some(), run.status.success(), "{}", row.file);
        assert_eq!(
            index.is_some(),
            row.ends_cleanly(false) && !has_several_members,
            "{}",
            row.file
        );
        if let (Some(index), Some(hash)) = (index, row.index_sha256) {
            assert_eq!(sha256(&index), hash, "{}", row.file);
        }
    }
}

#[test]
fn splits_hold_the_records_of_hadoops_mappers() {
    let mut cases: BTreeMap<(String, String), Vec<Vec<u64>>> = BTreeMap::new();
    for row in table("splits.tsv") {
        let numbers = row[2..]
            .iter()
            .map(|number| number.parse().unwrap())
            .collect();
        cases
            .entry((row[1].clone(), row[0].clone()))
            .or_default()
            .push(numbers);
    }
    for ((size, file), rows) in cases {
        let option = format!("--split-size={size}");
        let path = corpus().join(&file);
        let parts = Mount::new(corpus(), &[&option]).parts(&file);
        let listed = json(&succeed(
            lzofs().args(["splits", "--json", &option]).arg(&path),
        ));
        assert_eq!(listed["splits"].as_array().unwrap().len(), parts.len());

        let found = parts.iter().zip(0..).map(|(part, number)| {
            let cat = succeed(
                lzofs()
                    .args(["cat", &option, &format!("--part={number}")])
                    .arg(&path),
            );
            assert!(cat == *part, "{file} at {size}, part {number}");
            let field = |name: &str| listed["splits"][number as usize][name].as_u64().unwrap();
            assert_eq!(field("part_length"), part.len() as u64);
            let records = part.split_inclusive(|&byte| byte == b'\n').count() as u64;
            vec![
                number,
                field("start"),
                field("length"),
                records,
                part.len() as u64,
            ]
        });
        assert_eq!(found.collect::<Vec<_>>(), rows, "{file} at {size}");
    }
}

#[test]
#[cfg(feature = "remote")]
fn a_url_gives_what_the_path_gives_with_parts_found_by_search() {
    let server = support::proxy::Proxy::serving(&corpus());
    let compare = |file: &str, options: &[&str]| {
        let url = format!("{}/{}", server.endpoint(), file);
        let [remote, local] = [url.into(), corpus().join(file)].map(|source: PathBuf| {
            let mut cat = lzofs();
            // A web URL is one file, with no `.crc` beside it.
            cat.args(["cat", "--index-dir=none", "--ignore-crc"]);
            cat.env("no_proxy", "*");
            let output = cat.args(options).arg(source).output().unwrap();
            (output.status.code(), sha256(&output.stdout))
        });
        assert_eq!(remote, local, "{file} {options:?}");
    };
    for row in Expected::all() {
        compare(&row.file, &[]);
        compare(&row.file, &["--parts=2", "--part=1"]);
    }
    for row in table("splits.tsv") {
        compare(&row[0], &["--split-size", &row[1], "--part", &row[2]]);
    }
}

#[test]
fn the_files_of_hadoops_other_codecs_give_their_text_or_name_their_format() {
    for row in table("codecs.tsv") {
        let (file, path) = (&row[0], corpus().join(&row[0]));
        let mut as_table = lzofs();
        as_table
            .args(["cat", "--table", "--record-delimiter=none"])
            .arg(&path);
        if file.ends_with(".seq") {
            let refusal = support::fail(&mut as_table, 1);
            assert!(
                refusal.contains("SequenceFile") && refusal.contains("jar"),
                "{refusal}"
            );
            continue;
        }
        assert_eq!(sha256(&succeed(&mut as_table)), row[2], "{file}");
        if file.ends_with(".snappy") || file.ends_with(".lz4") {
            assert_eq!(
                sha256(&succeed(lzofs().arg("cat").arg(&path))),
                row[2],
                "{file}"
            );
            let info = json(&succeed(lzofs().args(["info", "--json"]).arg(&path)));
            assert_eq!(info[0]["decompressed_size"].to_string(), row[1], "{file}");
        }
    }
}
