//! Tables of command lines that must come out the same under lzop and under ours.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use support::{binary, limited, succeed, with_input};

use super::Stage;

/// Times between this and the far future are those of the run itself.
const RECENT: std::ops::Range<i64> = 1_700_000_000..4_000_000_000;

/// Compressed bytes differ, so they are described by the program that did not write them.
fn describe(bytes: &[u8], is_ours: bool) -> String {
    if !bytes.starts_with(b"\x89LZO") {
        return match str::from_utf8(bytes) {
            Ok(text) if text.len() < 2000 => text.to_owned(),
            _ => format!("{} bytes, sum {:x}", bytes.len(), crc32fast::hash(bytes)),
        };
    }
    let read = |option: &str| {
        let mut reader = limited(if is_ours { "lzop" } else { binary() });
        with_input(reader.args((!is_ours).then_some("lzop")).arg(option), bytes)
    };
    let (content, info) = (read("-d"), read("--info").stdout);
    let info = String::from_utf8_lossy(&info);
    // The versions of the writer and its library come first, and differ.
    let fields: Vec<_> = info
        .lines()
        .filter(|line| line.contains("Fl:"))
        .map(|line| &line[15..])
        .collect();
    format!(
        "{fields:?}, {}, {}",
        content.status,
        describe(&content.stdout, is_ours)
    )
}

/// Everything about a tree, except what is as it was among the samples.
fn survey(stage: &Stage, root: &Path, is_ours: bool) -> BTreeMap<String, String> {
    let names = succeed(
        limited("find")
            .arg(root)
            .args(["-mindepth", "1", "-printf", "%P\\n"]),
    );
    let describe_entry = |name: &str| {
        let path = root.join(name);
        let meta = path.symlink_metadata().unwrap();
        let bytes = meta.is_file().then(|| fs::read(&path).unwrap());
        let content = bytes
            .filter(|bytes| fs::read(stage.samples.path().join(name)).ok().as_ref() != Some(bytes));
        let time = (meta.is_file() && !RECENT.contains(&meta.mtime()))
            .then(|| (meta.mtime(), meta.mtime_nsec()));
        let content = content.map(|bytes| describe(&bytes, is_ours));
        let (mode, owner) = (meta.mode(), (meta.uid(), meta.gid()));
        (
            name.to_owned(),
            format!("{mode:o} {owner:?} {time:?} {content:?}"),
        )
    };
    str::from_utf8(&names)
        .unwrap()
        .lines()
        .map(describe_entry)
        .collect()
}

/// Each line of `table` is a script.
fn compare(table: &str) {
    let stage = Stage::new();
    let mut differences = String::new();
    for script in table.trim().lines().map(str::trim) {
        let [theirs, ours] = [false, true].map(|is_ours| {
            let (output, folder) = stage.run(script, is_ours);
            let mut facts = survey(&stage, folder.path(), is_ours);
            facts.insert("(exit)".into(), output.status.to_string());
            facts.insert("(output)".into(), describe(&output.stdout, is_ours));
            facts.insert("(is silent)".into(), output.stderr.is_empty().to_string());
            facts
        });
        for (who, facts, others) in [("lzop", &theirs, &ours), ("ours", &ours, &theirs)] {
            for (name, fact) in facts
                .iter()
                .filter(|(name, fact)| others.get(*name) != Some(fact))
            {
                differences += &format!("`{script}`, {who}: {name}: {fact}\n");
            }
        }
    }
    assert!(differences.is_empty(), "\n{differences}");
}

#[test]
fn formats() {
    compare(
        "
        lzop a b empty big
        lzop -1 big; lzop -2 a; lzop -6 b
        lzop -7 big; lzop -8 a; lzop --best b
        lzop -9 --fast a; lzop -19 b
        lzop -F big; lzop -9F a; lzop -FC b
        lzop -CC big; lzop -CF a; lzop -CC b
        lzop --crc32 big; lzop --crc32 -F a; lzop --crc32 -CC -9 d/c
        lzop --filter=1 big; lzop --filter 16 b; lzop --filter=0 a; lzop --filter=3 --crc32 d/c
        lzop --filter=17 a
        lzop <a
        cat big | lzop
        lzop - - <b
        lzop -c a b
        lzop -o z a b
        lzop -o z a missing
        lzop -o z <a; cat a | lzop -o y
        lzop -n --no-mode --no-time a
        lzop -Pc ./d/../d//c | real -lP; lzop -P a; lzop -N d/c
        ",
    );
}

#[test]
fn where_compressed_files_go() {
    compare(
        "
        lzop a a
        lzop missing a
        lzop d
        mkfifo f; lzop f a
        lzop d missing
        lzop -f x.lzo
        lzop -ff x.lzo
        lzop -c x.lzo
        for s in tzo LZO lzop nrv tar; do cp -p b b.$s; lzop b.$s; echo $?; done
        lzop -S .x a; lzop -Sy b; lzop -S x a.x
        for s in '' . .a.b a+ 'a*' a/b 'a b' -x a-b a= a: _; do lzop -S \"$s\" b; echo $?; done
        lzop -p d/c; lzop -pd a; lzop --path d b; lzop --path=d empty
        lzop -pmissing a
        lzop -pd <a
        lzop -o - a; lzop -o=z a; lzop -o -p a; lzop --out -op a
        cp -p b ./-p; lzop -- -p
        lzop -o b a
        lzop -fo b a
        lzop -fo a a
        ln -s b link; lzop -fo link a
        lzop -fo /dev/stdout a | cat
        ln -s missing a.lzo; lzop a
        mkdir a.lzo; lzop -f a
        ln -s a link; lzop link
        lzop -c a >/dev/full
        ",
    );
}

#[test]
fn where_content_goes() {
    compare(
        "
        lzop -d x.lzo large.lzo stdin.lzo path.lzo
        lzop --uncompress x.lzo; lzop --dec x.lzo
        : >x; lzop -df x.lzo
        lzop -dc large.lzo x.lzo
        cat large.lzo | lzop -d
        lzop -d -o z x.lzo; lzop -d -o y x.lzo path.lzo
        lzop -d -o z <x.lzo; cat x.lzo | lzop -d -o y
        lzop -d -o z x.lzo a
        for s in tzo LZO lzop nrv; do cp -p x.lzo y$s.$s; lzop -d y$s.$s; done
        mv x.lzo y; lzop -df y
        mv x.lzo y; lzop -dff y; rm a; lzop -dN y
        mv x.lzo .lzo; lzop -d .lzo
        mv x.lzo y.x; lzop -d -S .x y.x path.lzo
        mv x.lzo path.lzo stdin.lzo d; lzop -dN d/x.lzo d/stdin.lzo; lzop -dP d/path.lzo
        rm -r d; lzop -x path.lzo
        lzop -x -pd path.lzo x.lzo
        lzop -xn path.lzo; lzop -dN path.lzo; lzop -dnPf path.lzo
        rm a; cat x.lzo | lzop -x
        lzop -x <stdin.lzo
        lzop -d -pd <x.lzo
        lzop -dN <x.lzo
        ",
    );
}

#[test]
fn several_members() {
    compare(
        "
        lzop -d multi.lzo
        rm a b; lzop -d multi.lzo
        rm b; lzop -dN multi.lzo
        lzop -x -pd multi.lzo
        lzop -d -pd <multi.lzo
        lzop -dc multi.lzo
        lzop -dN -o z multi.lzo
        lzop -d joined.lzo
        lzop -dNf joined.lzo
        lzop -dc joined.lzo; lzop -d -o z joined.lzo
        cat stdin.lzo stdin.lzo >j.lzo; lzop -d j.lzo
        cat stdin.lzo stdin.lzo >j.lzo; lzop -dN j.lzo
        cat stdin.lzo stdin.lzo >j.lzo; lzop -t j.lzo
        cat stdin.lzo stdin.lzo >j.lzo; lzop -l j.lzo
        lzop -t multi.lzo; echo $?; lzop -tN multi.lzo; echo $?; lzop -tN <multi.lzo
        ",
    );
}

#[test]
fn attributes_and_deleting() {
    compare(
        "
        lzop -d --no-mode x.lzo; lzop -d --no-time path.lzo
        rm a; lzop -x --no-time --no-mode <x.lzo
        chmod 4755 a; lzop a; lzop -d -o z a.lzo
        touch -d @0 a; touch -d @-5 b; touch -d @5000000000 big; lzop a b big; lzop -d -pd {a,b,big}.lzo
        chown 5:6 a x.lzo 2>/dev/null; lzop a; lzop -d x.lzo; lzop -o z a b
        lzop -U a b; lzop -d --delete x.lzo
        lzop -Uk a; lzop -kU b; lzop -tqU x.lzo
        lzop -U -o z a b missing
        lzop -cU a
        lzop -cUf a
        lzop -U <a
        rm a; lzop -dNU multi.lzo
        : >a.lzo; lzop -U a
        echo junk >>x.lzo; lzop -d x.lzo
        ",
    );
}

#[test]
fn listing_and_testing() {
    compare(
        "
        lzop -l x.lzo
        lzop -l x.lzo multi.lzo stdin.lzo path.lzo large.lzo missing
        lzop -lv x.lzo joined.lzo large.lzo
        lzop -lvv multi.lzo stdin.lzo
        lzop -lq x.lzo large.lzo; lzop -lqv x.lzo; lzop -lvq x.lzo
        lzop -lN path.lzo stdin.lzo; lzop -lP path.lzo; lzop -l -pd x.lzo; lzop -l <multi.lzo
        real empty; real -9 big; real -1 a; real -9 -o y a; lzop -l {empty,big,a}.lzo y
        touch -d @0 a; real a; lzop -lv a.lzo; lzop -lvv a.lzo
        lzop --ls multi.lzo stdin.lzo; lzop --ls=FGQ -N multi.lzo; lzop --ls <x.lzo
        lzop --ls=Z x.lzo
        real --crc32 --filter=2 big; lzop --info multi.lzo stdin.lzo path.lzo big.lzo
        lzop -lt x.lzo; lzop -dl x.lzo; lzop --ls -l x.lzo; lzop --info -l x.lzo; lzop -xt x.lzo
        lzop -t x.lzo large.lzo 2>&1; lzop -tvN multi.lzo x.lzo 2>&1; lzop -tvv x.lzo path.lzo 2>&1
        lzop -v a 2>&1; lzop -dv x.lzo 2>&1; lzop -v <b 2>&1 >/dev/null
        lzop -t x.lzo a
        lzop -tq empty
        : | lzop -d
        lzop -l a
        truncate -s -9 large.lzo; lzop -t large.lzo; echo $?; lzop -l large.lzo
        printf X | dd of=x.lzo bs=1 seek=99 conv=notrunc status=none; lzop -dc x.lzo path.lzo
        head -c 20000 /dev/zero >>x.lzo; lzop -tq x.lzo
        echo junk >>x.lzo; for o in -q --no-warn --ignore-warn; do lzop -dc $o x.lzo; echo $?; done
        printf '\\0\\0\\0\\1\\0\\0\\0\\5\\22a\\21\\0\\0' >h.lzo; lzop -d h.lzo
        ",
    );
}

#[test]
fn usage_terminals_and_tar() {
    compare(
        "
        for o in '-c -o z' '-o z -pd' '-c -pd' '-o y -o z' '-pd -pd' -xc --bogus -Z -; do lzop $o a; echo $?; done
        lzop -o '' a
        lzop --no-stdin <a; echo $?; lzop --no-stdin --color --mono - <a >z
        for o in -h -H --help -V --version -L; do lzop $o &>/dev/null; echo $?; done
        LZOP='-9 -v --crc32' lzop -1 a; LZOP=-U lzop b; LZOP=-U lzop -k big
        for o in -d -c -f -t -pd -S.x --filter=1 -h b; do LZOP=$o lzop a; echo $?; done
        for c in '-c b' '' -d '<b' '- >z' '-dc x.lzo' '-dcf x.lzo'; do script -qec \"lzop $c\" /dev/null >/dev/null; echo $?; done
        lzop -dc large.lzo large.lzo large.lzo | head -1 # More than the largest pipe holds.
        tar -I lzop -cf - a big | tar -I \"$REAL\" -xf - -C d
        tar -I \"$REAL\" -cf - a big | tar --lzop -xf - -C d
        tar --lzop -cf t.tar.lzo a big; tar -xf t.tar.lzo -C d; tar -tf t.tar.lzo; rm t.tar.lzo
        ",
    );
}
