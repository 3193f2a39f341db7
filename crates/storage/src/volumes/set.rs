//! A set of volumes, and the file that it stands for.

use std::ffi::{OsStr, OsString};

use lzofs_format::error::{Damage, Error, Outcome, Result};

use crate::{Mark, Status, Version, shown};

/// A warning names no more leftovers than this one by one.
const MAX_NAMED: usize = 8;

#[derive(Clone)]
pub struct Volume {
    pub name: OsString,
    /// `None` if it is missing.
    pub status: Option<Status>,
}

impl Volume {
    pub fn size(&self) -> u64 {
        self.status.map_or(0, |status| status.size())
    }

    /// An empty volume is as lost as a missing one.
    pub fn is_there(&self) -> bool {
        self.size() > 0
    }
}

#[derive(Clone)]
pub struct Set {
    pub volumes: Vec<Volume>,
    /// Of each volume, in the whole file. One that is lost is taken to be as long as the first.
    pub starts: Vec<u64>,
    pub status: Status,
    /// Files that go on counting after the set has ended, as an older and longer one leaves them.
    pub leftovers: Vec<Volume>,
    /// The name that would follow, if the last volume is full and ends no member.
    pub unfinished_before: Option<OsString>,
    /// One volume of each set that claims the name, if several do.
    rivals: Vec<OsString>,
}

impl Set {
    /// `None` if all of the volumes are missing.
    pub fn of(volumes: Vec<Volume>) -> Option<Self> {
        let first = volumes.iter().find_map(|volume| volume.status)?;
        let usual_len = volumes.iter().map(Volume::size).find(|&size| size > 0);
        let (mut status, mut starts, mut size, mut tag) = (first, Vec::new(), 0u64, String::new());
        let (mut mtime, mut ctime) = (first.version.mtime, first.version.ctime);
        for volume in &volumes {
            if let Some(volume) = volume.status {
                // Nobody may read through the set what is closed to them in a volume.
                let has_same_owners = (volume.uid, volume.gid) == (first.uid, first.gid);
                status.mode &= if has_same_owners { volume.mode } else { !0o777 };
                mtime = mtime.max(volume.version.mtime);
                ctime = ctime.max(volume.version.ctime);
                tag += &format!("{:?}", volume.version.identity);
            }
            let len = match volume.is_there() {
                true => volume.size(),
                false => usual_len.unwrap_or(1),
            };
            tag += &format!("{len},");
            starts.push(size);
            size = size.saturating_add(len);
        }
        // A listing and a reply may round an object's time differently, but this is always a stat's.
        let mark = Mark::of_tag(&tag, &format!("{ctime:?}")).unwrap_or_else(Mark::unique);
        status.version = Version {
            ctime,
            ..Version::marked(size, mtime, mark)
        };
        (status.links, status.sectors) = (1, size.div_ceil(512));
        Some(Self {
            volumes,
            starts,
            status,
            leftovers: Vec::new(),
            unfinished_before: None,
            rivals: Vec::new(),
        })
    }

    /// What stands under the name that `sets` claim. If they are several, it is a file that can be
    /// listed but not opened, since engines pass over a name whose `stat` fails.
    pub fn sole(mut sets: Vec<Self>) -> Option<Self> {
        if sets.len() < 2 {
            return sets.pop();
        }
        let rivals = sets.iter().filter_map(|set| set.present().next());
        Some(Self {
            rivals: rivals.map(OsString::from).collect(),
            ..Self::of(sets.into_iter().flat_map(|set| set.volumes).collect())?
        })
    }

    pub fn check_uncontested(&self) -> Result<()> {
        match self.rivals.is_empty() {
            true => Ok(()),
            false => Err(Error::failed(format_args!(
                "several sets of volumes claim this name: those of {}; name the first volume of the \
                 one to read, or remove the others",
                listed(self.rivals.iter().map(|name| &**name), " and ")
            ))),
        }
    }

    pub fn present(&self) -> impl Iterator<Item = &OsStr> {
        let volumes = self.volumes.iter().filter(|volume| volume.status.is_some());
        volumes.map(|volume| &*volume.name)
    }

    pub fn holds(&self, name: &OsStr) -> bool {
        self.volumes.iter().any(|volume| volume.name == name)
    }

    pub fn has_left_over(&self, name: &OsStr) -> bool {
        self.leftovers.iter().any(|volume| volume.name == name)
    }

    /// Why the volume at `position` cannot be read, if it is lost.
    pub fn hole(&self, position: usize) -> Option<Damage> {
        let volume = Some(&self.volumes[position]).filter(|volume| !volume.is_there())?;
        let state = volume.status.map_or("missing", |_| "empty");
        let cause = format!("the volume {} is {state}", shown(&volume.name));
        Some(Damage::new(Outcome::Corrupt, self.starts[position], cause))
    }

    pub fn warnings(&self) -> Vec<String> {
        let unfinished = self.unfinished_before.iter().map(|next| {
            let next = shown(next);
            format!("the last volume is full, so {next} and any after it are probably missing")
        });
        let names = || self.leftovers.iter().map(|volume| &*volume.name);
        let leftovers = self.volumes.last().zip(names().next_back());
        let leftovers = leftovers.map(|(end, last)| {
            let mut list = listed(names().take(MAX_NAMED), ", ");
            if names().len() > MAX_NAMED {
                list += &format!(" and so on to {}", shown(last));
            }
            let end = shown(&end.name);
            format!("the set ends with {end}; left over from another, and not read: {list}")
        });
        unfinished.chain(leftovers).collect()
    }
}

fn listed<'a>(names: impl Iterator<Item = &'a OsStr>, separator: &str) -> String {
    Vec::from_iter(names.map(|name| shown(name).to_string())).join(separator)
}
