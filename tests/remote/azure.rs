//! Azure's URLs, on Microsoft's Azurite.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use support::data::{lzop, noise};
use support::mount::{Mount, folder};
use support::operating::assert_says;
use support::s3::server_setting;
use support::{assert_same, fail, limited, names_in, succeed, with_input};

use crate::rig::{SMALL, lzofs};

/// The word "dummy".
const KEY: &str = "ZHVtbXk=";
/// Signed with that key, for all of the account `first`.
const TOKEN: &str = "sv=2019-12-12&ss=b&srt=sco&sp=rwdlac&se=2099-01-01T00:00:00Z&spr=https,http\
    &sig=w9xiwIf51BjZZEKgdLRC2LpiuT0pVCNpb1Qw1wIat%2FU%3D";

struct Azurite(Child);

impl Drop for Azurite {
    fn drop(&mut self) {
        let _ = kill_process(Pid::from_child(&self.0), Signal::TERM);
        let _ = self.0.wait();
    }
}

#[test]
fn azure_is_read_and_written_with_a_key_or_a_token_of_the_right_account() {
    let home = folder();
    let mut azurite = limited(server_setting("LZOFS_TEST_AZURITE"));
    azurite
        .args(["--blobHost", "127.0.0.1", "--blobPort", "0", "--silent"])
        .args([
            "--inMemoryPersistence",
            "--disableTelemetry",
            "--skipApiVersionCheck",
        ])
        .env("AZURITE_ACCOUNTS", format!("first:{KEY}"))
        .current_dir(&home);
    let mut azurite = Azurite(azurite.stdout(Stdio::piped()).spawn().unwrap());
    let mut lines = BufReader::new(azurite.0.stdout.as_mut().unwrap()).lines();
    let server = lines.find_map(|line| Some(line.unwrap().split_once("listens on ")?.1.to_owned()));
    let account = server.unwrap() + "/first";
    let curl = |path: &str, method: &str| {
        let url = format!("{account}/{path}{TOKEN}");
        succeed(limited("curl").args(["--silent", "--show-error", "--fail", "-X", method, &url]))
    };
    curl("box?restype=container&", "PUT");

    let by_key = format!("AccountName=first;AccountKey={KEY};BlobEndpoint={account}");
    let by_token = format!("BlobEndpoint={account};SharedAccessSignature={TOKEN}");
    let run = |connection: &str, arguments: &[&str]| {
        let mut command = lzofs(arguments);
        command.env("AZURE_STORAGE_CONNECTION_STRING", connection);
        command
    };
    let write = |connection: &str, url: &str, content: &[u8]| {
        with_input(
            &mut run(connection, &["compress", "--index", "-o", url]),
            content,
        )
    };
    let large = noise(3, 9 << 20);
    for (connection, url, content) in [
        (&by_key, "az://box/d/a b.lzo", &SMALL.plain),
        (&by_token, "az://box/d/large.lzo", &large),
    ] {
        let output = write(connection, url, content);
        assert!(output.status.success(), "{output:?}");
        assert_eq!(write(connection, url, b"other").status.code(), Some(1));
    }
    assert_same(
        &lzop(&curl("box/d/large.lzo?", "GET"), &["-d"]),
        &large,
        "the blocks",
    );
    for (connection, root) in [
        (&by_token, "az://box"),
        (&by_key, "abfs://box@first.dfs.core.windows.net"),
        (&by_token, "abfss://box@first.dfs.core.windows.net"),
        (&by_key, "wasbs://box@first.blob.core.windows.net"),
    ] {
        SMALL.assert_is_output_of(&mut run(connection, &["cat", &format!("{root}/d/a b.lzo")]));
        let other = "abfss://box@second.dfs.core.windows.net/d/a b.lzo";
        assert_says(
            &fail(&mut run(connection, &["cat", other]), 1),
            &["second", "are for first"],
        );
    }
    let setting = format!("AZURE_STORAGE_CONNECTION_STRING={by_key}");
    let mount = Mount::start(
        "az://box".as_ref(),
        &["--views=plain"],
        &["env", &setting],
        120,
    );
    assert_eq!(names_in(&mount.path("d")), ["a b", "large"]);
    assert_same(&mount.read("d/large"), &large, "through a mount");
    for mode in ["--to=gzip", "--check"] {
        let said = fail(
            &mut run(
                &by_key,
                &["convert", mode, "--json", "az://box/d/a*", "az://box/new"],
            ),
            0,
        );
        assert_eq!(said, "");
    }
    let cat = ["cat", "--table", "--record-delimiter=none", "az://box/new"];
    SMALL.assert_is_output_of(&mut run(&by_key, &cat));
}
