//! One file as the source of a mount, `.tzo`, and standard input.

use std::fs::{self, File};

use support::data::{lzop, noise, text};
use support::mount::{Mount, Unmounter};
use support::sources::Sources;
use support::{assert_same, fail, json, limited, lzofs, names_in, succeed, with_input};

#[test]
fn a_disk_image_mounts_alone_and_reads_back_whole() {
    let sources = Sources::new();
    let image = [noise(1, 300_000), vec![0; 3 << 20], text(1, 500_000)].concat();
    sources.write("disk.img.lzo", &lzop(&image, &[]));
    sources.write("disk.img", b"a neighbour, which shadows nothing");
    let mount = Mount::new(sources.path("disk.img.lzo"), &[]);
    let views = [
        "disk.img",
        "disk.img.lzo",
        "disk.img.lzo.index",
        "disk.img.lzo.splits",
    ];
    assert_eq!(names_in(mount.root()), views);
    assert_same(&mount.read("disk.img"), &image, "the image");

    // Under its own name, and on a mount point beside it.
    fs::rename(sources.path("disk.img.lzo"), sources.path("_initramfs.img")).unwrap();
    let beside = Unmounter(sources.path("mnt"));
    succeed(
        lzofs()
            .current_dir(sources.root())
            .args(["mount", "_initramfs.img", "mnt"]),
    );
    let listed = succeed(limited("ls").arg("-A").arg(&beside.0));
    assert_eq!(listed, b"_initramfs.img\n");
    assert_same(
        &succeed(limited("cat").arg(beside.0.join("_initramfs.img"))),
        &image,
        "renamed",
    );
}

#[test]
fn a_tzo_unpacks_with_tar() {
    let (sources, unpacked, content) = (Sources::new(), Sources::new(), text(2, 700_000));
    unpacked.write("inside.txt", &content);
    let tar = succeed(limited("tar").arg("-C").arg(unpacked.root()).args([
        "-c",
        "--remove-files",
        "inside.txt",
    ]));
    sources.write("backup.tzo", &lzop(&tar, &[]));
    let mount = sources.mount(&[]);
    assert_eq!(
        names_in(mount.root()),
        [
            "backup.tar",
            "backup.tzo",
            "backup.tzo.index",
            "backup.tzo.splits"
        ]
    );
    succeed(
        limited("tar")
            .arg("-C")
            .arg(unpacked.root())
            .arg("-xf")
            .arg(mount.path("backup.tar")),
    );
    assert_same(
        &fs::read(unpacked.path("inside.txt")).unwrap(),
        &content,
        "inside.txt",
    );
}

#[test]
fn standard_input_is_reported_as_its_file_is_unless_it_is_an_empty_pipe() {
    let (sources, file) = (Sources::new(), lzop(&text(3, 700_000), &[]));
    sources.write("a.lzo", &file);
    sources.write("empty", b"");
    for command in ["verify", "info"] {
        let mut expected = json(&succeed(
            lzofs().args([command, "--json"]).arg(sources.path("a.lzo")),
        ));
        expected[0]["path"] = "-".into();
        assert_eq!(
            json(&with_input(lzofs().args([command, "--json", "-"]), &file).stdout),
            expected
        );
    }
    for command in ["cat", "verify", "info"] {
        let output = with_input(lzofs().args([command, "-"]), b"");
        let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(
            output.status.code() == Some(1) && said.contains("the pipe is empty"),
            "{said}"
        );
        fail(
            lzofs()
                .args([command, "-"])
                .stdin(File::open(sources.path("empty")).unwrap()),
            0,
        );
    }
}

#[test]
fn info_knows_which_names_and_sizes_hadoop_refuses() {
    let (sources, file) = (Sources::new(), lzop(b"x\n", &[]));
    for (name, bytes, words) in [
        ("X.LZO", &file[..], "lower case"),
        ("empty.lzo", b"", "zero bytes"),
        ("x.lzo", &file, ""),
    ] {
        sources.write(name, bytes);
        let info = json(&succeed(
            lzofs().args(["info", "--json"]).arg(sources.path(name)),
        ));
        let obstacle = info[0]["hadoop_obstacles"][0].as_str();
        assert!(
            obstacle.map_or(words.is_empty(), |said| !words.is_empty()
                && said.contains(words)),
            "{name}"
        );
    }
}
