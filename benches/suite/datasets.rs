//! The four data sets, made from what any machine that builds the project has.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use fastrand::Rng;

use support::data::{lzop, text};

const LOG_LINES: u32 = 400_000;

/// A file, and what `lzop` makes of it at its default level.
pub struct Dataset {
    pub name: &'static str,
    pub plain: PathBuf,
    pub lzo: PathBuf,
}

pub struct Datasets {
    pub folder: PathBuf,
    pub csv: Dataset,
    pub web_log: Dataset,
    pub source: Dataset,
    pub executable: Dataset,
}

impl Datasets {
    /// One member with the CSV's blocks `copies` times over: 49 make 7.5 GB.
    pub fn repeated_csv(&self, copies: usize) -> io::Result<PathBuf> {
        let path = self.folder.join(format!("csv-times-{copies}.lzo"));
        make_once(&path, |mut output| {
            let file = fs::read(&self.csv.lzo)?;
            let first_block = lzofs::Index::scan(&self.csv.lzo)?.block_offsets()[0] as usize;
            let (header, rest) = file.split_at(first_block);
            let (blocks, end_marker) = rest.split_at(rest.len() - 4);
            output.write_all(header)?;
            (0..copies).try_for_each(|_| output.write_all(blocks))?;
            output.write_all(end_marker)
        })?;
        Ok(path)
    }

    /// Small files, shared equally among folders below the top one unless there is only one.
    pub fn tree(&self, folders: usize, files: usize) -> io::Result<PathBuf> {
        let top = self.folder.join(format!("tree-{folders}-{files}"));
        let folder = |number: usize| match folders {
            1 => top.clone(),
            _ => top.join(format!("day={:03}", number * folders / files)),
        };
        let path = |number: usize| folder(number).join(format!("{number:06}.csv.lzo"));
        if !path(files - 1).exists() {
            let content = lzop(&text(1, 4000), &[]);
            for number in 0..files {
                fs::create_dir_all(folder(number))?;
                fs::write(path(number), &content)?;
            }
        }
        Ok(top)
    }

    /// As long as the CSV, and next to no work to decode.
    pub fn repeated_page(&self) -> io::Result<PathBuf> {
        let path = self.folder.join("repeated-page.lzo");
        let len = fs::metadata(&self.csv.plain)?.len() as usize;
        make_once(&path, |mut output| {
            output.write_all(&lzop(&text(1, 1024).repeat(len / 1024), &[]))
        })?;
        Ok(path)
    }
}

/// Makes whichever files `folder` does not have yet.
pub fn prepare(folder: &Path) -> io::Result<Datasets> {
    fs::create_dir_all(folder)?;
    let dataset = |name, file_name: &str, write: fn(File) -> io::Result<()>| {
        let plain = folder.join(file_name);
        let lzo = folder.join(format!("{file_name}.lzo"));
        make_once(&plain, write)?;
        make_once(&lzo, |file| {
            stdout_of(Command::new("lzop").arg("-c").arg(&plain).stdout(file)).map(drop)
        })?;
        io::Result::Ok(Dataset { name, plain, lzo })
    };
    Ok(Datasets {
        folder: folder.to_owned(),
        csv: dataset("benchmark CSV", "benchmark.csv", |file| {
            benchmark_csv::write_csv(file, benchmark_csv::DEFAULT_ROWS)
        })?,
        web_log: dataset("web log", "access.log", write_web_log)?,
        source: dataset("source tarball", "source.tar", write_source_tarball)?,
        executable: dataset("executable", "executable", write_executable)?,
    })
}

/// Writes under another name first, so an interrupted run leaves nothing that looks finished.
fn make_once(path: &Path, write: impl FnOnce(File) -> io::Result<()>) -> io::Result<()> {
    if path.exists() {
        return Ok(());
    }
    let partial = path.with_extension("partial");
    write(File::create(&partial)?)?;
    fs::rename(partial, path)
}

fn stdout_of(command: &mut Command) -> io::Result<String> {
    let program = command.get_program().display().to_string();
    let output = command
        .output()
        .map_err(|error| io::Error::other(format!("cannot run {program}: {error}")))?;
    if !output.status.success() {
        let message = String::from_utf8_lossy(&output.stderr);
        return Err(io::Error::other(format!("{program} failed: {message}")));
    }
    String::from_utf8(output.stdout).map_err(io::Error::other)
}

/// The sources of the project's dependencies, which the lock file keeps the same everywhere.
fn write_source_tarball(file: File) -> io::Result<()> {
    // Other platforms' crates need not be downloaded.
    let host = stdout_of(Command::new("rustc").arg("--print=host-tuple"))?;
    let metadata = stdout_of(
        Command::new(env!("CARGO"))
            .args(["metadata", "--format-version=1", "--locked"])
            .args(["--filter-platform", host.trim()])
            .current_dir(env!("CARGO_MANIFEST_DIR")),
    )?;
    let metadata: serde_json::Value = serde_json::from_str(&metadata)?;
    let mut tar = Command::new("tar");
    tar.args(["--create", "--file=-", "--sort=name"]);
    for package in metadata["packages"].as_array().into_iter().flatten() {
        let manifest = package["manifest_path"].as_str().map(Path::new);
        // The project itself has no source, and its folder holds the build directory.
        if !package["source"].is_null()
            && let Some(folder) = manifest.and_then(Path::parent)
            && let (Some(parent), Some(name)) = (folder.parent(), folder.file_name())
        {
            tar.arg("-C").arg(parent).arg(name);
        }
    }
    stdout_of(tar.stdout(file)).map(drop)
}

/// The toolchain's own `cargo`: tens of megabytes of machine code, tables and symbols.
fn write_executable(mut file: File) -> io::Result<()> {
    io::copy(&mut File::open(env!("CARGO"))?, &mut file).map(drop)
}

/// A shop's access log in the combined format, where a few visitors and pages are the busiest.
fn write_web_log(file: File) -> io::Result<()> {
    const SECTIONS: [&str; 6] = ["products", "search", "blog", "api/v2/items", "cart", "help"];
    const ASSETS: [&str; 5] = ["js", "css", "png", "webp", "woff2"];
    const STATUSES: [u16; 8] = [200, 200, 200, 200, 304, 302, 404, 500];

    let rng = &mut Rng::with_seed(80);
    let visitors: Vec<_> = (0..5000)
        .map(|_| (std::net::Ipv4Addr::from(rng.u32(..)), user_agent(rng)))
        .collect();
    let pages: Vec<_> = (0..2000)
        .map(|_| match rng.u8(..3) {
            0 => format!("/static/{:08x}.{}", rng.u32(..), popular(rng, &ASSETS)),
            _ => format!("/{}/{}", popular(rng, &SECTIONS), rng.u32(..100_000)),
        })
        .collect();

    let mut out = BufWriter::new(file);
    for line in 0..LOG_LINES {
        let (address, agent) = popular(rng, &visitors);
        let time = line / 5;
        let (hour, minute, second) = (time / 3600, time / 60 % 60, time % 60);
        write!(
            out,
            "{address} - - [14/Mar/2024:{hour:02}:{minute:02}:{second:02} +0000] "
        )?;
        let method = if rng.u8(..10) == 0 { "POST" } else { "GET" };
        write!(out, "\"{method} {}", popular(rng, &pages))?;
        if rng.u8(..5) == 0 {
            write!(out, "?session={:012x}", rng.u64(..1 << 48))?;
        }
        let (status, size) = (popular(rng, &STATUSES), rng.u32(200..60_000));
        write!(out, " HTTP/1.1\" {status} {size} ")?;
        match rng.u8(..4) {
            0 => write!(out, "\"-\"")?,
            _ => write!(out, "\"https://shop.example.com{}\"", popular(rng, &pages))?,
        }
        writeln!(out, " \"{agent}\"")?;
    }
    out.flush()
}

fn user_agent(rng: &mut Rng) -> String {
    const SYSTEMS: [&str; 4] = [
        "Windows NT 10.0; Win64; x64",
        "Linux; Android 10; K",
        "Macintosh; Intel Mac OS X 10_15_7",
        "X11; Linux x86_64",
    ];
    let (system, version) = (popular(rng, &SYSTEMS), rng.u8(116..124));
    match rng.u8(..10) {
        0 => format!("curl/8.{}.0", rng.u8(..7)),
        1 | 2 => {
            format!("Mozilla/5.0 ({system}; rv:{version}.0) Gecko/20100101 Firefox/{version}.0")
        }
        _ => format!(
            "Mozilla/5.0 ({system}) AppleWebKit/537.36 (KHTML, like Gecko) \
             Chrome/{version}.0.0.0 Safari/537.36"
        ),
    }
}

/// A random item, with the earliest by far the likeliest.
fn popular<'a, T>(rng: &mut Rng, items: &'a [T]) -> &'a T {
    &items[(rng.f64() * rng.f64() * items.len() as f64) as usize]
}
