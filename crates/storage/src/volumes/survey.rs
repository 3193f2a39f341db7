//! Which files make a set.
//!
//! Nothing in a volume says which set it is from. `split` writes over the volumes of an older set and
//! leaves the rest, so a set ends where its content does, and not where the names do.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};

use lzofs_format::error::{Error, Result};

use super::looks::Looks;
use super::names::{self, Digits, Series, VolumeName};
use super::set::{Set, Volume};
use crate::Status;

/// After this many absent names in a row, a set has ended.
const MAX_MISSING: usize = 8;
/// `split -n` makes some volumes a few bytes shorter than others.
const NEARLY_FULL: u64 = 512;
/// Volumes that were written this many seconds apart are not from one run of a copy.
const ANOTHER_RUN: i64 = 3600;

pub struct Survey<'a> {
    looks: Looks<'a>,
    /// Sorted: all names of the folder that could matter, if the storage has said which there are.
    names: Option<Vec<OsString>>,
}

impl<'a> Survey<'a> {
    /// Asks for each name that it needs.
    pub fn by_probing(looks: Looks<'a>) -> Self {
        Self { looks, names: None }
    }

    pub fn among(looks: Looks<'a>, mut names: Vec<OsString>) -> Self {
        names.sort_unstable();
        let names = Some(names);
        Self { looks, names }
    }

    /// For the volumes of `whole`, in one request where the storage can answer so.
    pub fn of(looks: Looks<'a>, whole: &OsStr) -> Result<Self> {
        let prefix = [names::stem(whole).unwrap_or(whole), ".".as_ref()].join(OsStr::new(""));
        Ok(match looks.folder.names_starting(&prefix)? {
            Some(names) => Self::among(looks, names),
            None => Self::by_probing(looks),
        })
    }

    /// For [`set_from`](Self::set_from).
    pub fn around(looks: Looks<'a>, first: &OsStr) -> Result<Self> {
        match Series::of_first(first).and_then(|_| VolumeName::parse(first)) {
            Some(parsed) => Self::of(looks, &parsed.whole),
            None => Ok(Self::by_probing(looks)),
        }
    }

    /// The sets that claim the name `whole`. Probing finds those whose first volume is there, and
    /// those of the `hints`, which are names of any volumes.
    pub fn sets(&self, whole: &OsStr, mut hints: Vec<OsString>) -> Result<Vec<Set>> {
        match &self.names {
            Some(known) => hints.extend_from_slice(known),
            None => Series::all_for(whole).for_each(|series| {
                hints.extend(series.starts().map(|number| series.name(number)));
            }),
        }
        self.sets_of(whole, hints)
    }

    /// The same, as far as they have one of these volumes.
    pub fn sets_of(&self, whole: &OsStr, names: Vec<OsString>) -> Result<Vec<Set>> {
        let mut lowest = BTreeMap::new();
        for name in names {
            if let Some(parsed) = VolumeName::parse(&name).filter(|it| it.whole == whole)
                && lowest
                    .get(&parsed.series)
                    .is_none_or(|(number, _)| parsed.number < *number)
                && self.suggests_a_set(&parsed)?
                && self.volume(name.clone())?.status.is_some()
            {
                lowest.insert(parsed.series, (parsed.number, name));
            }
        }
        let mut sets: Vec<Set> = Vec::new();
        for (series, (number, name)) in lowest {
            if !(sets.iter()).any(|set| set.holds(&name) || set.has_left_over(&name)) {
                sets.extend(self.sets_in(&series, number)?);
            }
        }
        Ok(sets)
    }

    fn suggests_a_set(&self, name: &VolumeName) -> Result<bool> {
        Ok(name.may_start_a_set() && self.is_counter(name)?)
    }

    /// Whether a suffix counts, and is not a word such as `bak`.
    pub fn is_counter(&self, name: &VolumeName) -> Result<bool> {
        Ok(name.is_early()
            || self.has(&name.series, name.number - 1)?
            || self.has(&name.series, name.number.saturating_add(1))?)
    }

    pub fn has(&self, series: &Series, number: usize) -> Result<bool> {
        Ok(self.numbered(series, number)?.status.is_some())
    }

    /// Whether a file is one to itself, though its name goes on counting from a set's.
    pub fn stands_alone(&self, name: &OsStr) -> Result<bool> {
        self.looks.starts_a_member(&self.volume(name.into())?)
    }

    /// The set whose first volume has this name, whatever other sets there are.
    pub fn set_from(&self, first: &OsStr) -> Result<Option<Set>> {
        let Some((series, number)) = Series::of_first(first) else {
            return Ok(None);
        };
        let mut sets = self.sets_in(&series, number)?.into_iter();
        Ok(sets.find(|set| set.volumes[0].name == first))
    }

    /// One at most, but for a set that counts from 0 and another that counts from 1. `lowest` is
    /// the number of a volume that is there.
    fn sets_in(&self, series: &Series, lowest: usize) -> Result<Vec<Set>> {
        let volumes = self.gather(series, lowest)?;
        let count = volumes.iter().filter(|it| it.status.is_some()).count();
        // A file such as `log.01` is not worth a look by itself.
        let is_sure_of_none = count < 2 && !series.is_named_lzo && series.digits != Digits::Letters;
        if is_sure_of_none || !self.looks.folder.profile().can_seek {
            return Ok(Vec::new());
        }
        let judge = || {
            let from_0 = &volumes[..];
            let from_1 = volumes.get(1..).filter(|_| series.starts().contains(&1));
            let from_1 = match from_1 {
                Some(from_1 @ [first, ..]) if self.looks.starts_a_member(first)? => from_1,
                _ => return Ok(Vec::from_iter(self.judge(series, from_0)?)),
            };
            let mut sets = Vec::new();
            if from_0[0].status.is_some() {
                match self.judge(series, from_0)? {
                    Some(set) if !set.holds(&from_1[0].name) => sets.push(set),
                    set => return Ok(Vec::from_iter(set)),
                }
            }
            sets.extend(self.judge(series, from_1)?);
            Ok(sets)
        };
        match judge() {
            // Whoever reads it hears why that fails.
            Err(Error::Refused(_)) => {
                let is_set = series.is_named_lzo && series.width > 1;
                let from = usize::from(lowest == 1 && series.starts().contains(&1));
                let set = Set::of(volumes[from..volumes.len() - 1].to_vec());
                Ok(Vec::from_iter(set.filter(|_| is_set)))
            }
            sets => sets,
        }
    }

    fn volume(&self, name: OsString) -> Result<Volume> {
        let may_be_there = crate::is_valid_name(name.as_encoded_bytes())
            && (self.names.as_ref()).is_none_or(|names| names.binary_search(&name).is_ok());
        let status = match may_be_there {
            true => self.looks.folder.stat(&name)?.filter(Status::is_file),
            false => None,
        };
        Ok(Volume { name, status })
    }

    fn numbered(&self, series: &Series, number: usize) -> Result<Volume> {
        let volume = self.volume(series.name(number))?;
        let widened = (series.widened_name(number)).filter(|_| volume.status.is_none());
        let widened = widened.map(|name| self.volume(name)).transpose()?;
        Ok(widened.filter(|it| it.status.is_some()).unwrap_or(volume))
    }

    /// By number, from 0 to the one after the last that is there.
    fn gather(&self, series: &Series, lowest: usize) -> Result<Vec<Volume>> {
        let mut series = series.clone();
        let (mut volumes, mut count) = (Vec::new(), lowest + 1);
        while volumes.len() < count + MAX_MISSING {
            if volumes.len() == 10 && series.digits == Digits::Decimal {
                let hexadecimal = series.with(Digits::Hexadecimal);
                for number in 10..16 {
                    if self.has(&hexadecimal, number)? {
                        series.digits = Digits::Hexadecimal;
                    }
                }
            }
            let volume = self.numbered(&series, volumes.len())?;
            if volume.status.is_some() {
                count = count.max(volumes.len() + 1);
            }
            volumes.push(volume);
        }
        volumes.truncate(count + 1);
        Ok(volumes)
    }

    /// The set that starts with the first of `gathered`, if there is one.
    fn judge(&self, series: &Series, gathered: &[Volume]) -> Result<Option<Set>> {
        let Some((absent, volumes @ [first, ..])) = gathered.split_last() else {
            return Ok(None);
        };
        if !self.is_lzo(series, volumes)? || self.are_rotated(series, volumes)? {
            return Ok(None);
        }
        let mut count = 1;
        while count < volumes.len() && !self.ends_after(volumes, count)? {
            count += 1;
        }
        let (volumes, rest) = volumes.split_at(count);
        // The last volume is hardly ever full, so a full one that ends no member had a successor.
        let is_unfinished = rest.is_empty()
            && count > 1
            && volumes[count - 1].size() == first.size()
            && !self.looks.ends_a_member(volumes)?;
        let leftovers = rest.iter().filter(|volume| volume.status.is_some());
        Ok(Set::of(volumes.to_vec()).map(|mut set| {
            set.leftovers = leftovers.cloned().collect();
            set.unfinished_before = is_unfinished.then(|| absent.name.clone());
            set
        }))
    }

    /// Clonezilla gives the same names to the volumes of every format.
    fn is_lzo(&self, series: &Series, volumes: &[Volume]) -> Result<bool> {
        if series.is_named_lzo && series.width > 1 || self.looks.starts_a_member(&volumes[0])? {
            return Ok(true);
        }
        let Some(present) = volumes.iter().find(|volume| volume.is_there()) else {
            return Ok(false);
        };
        Ok(series.digits == Digits::Letters
            && series.width > 1
            && (self.looks.ends_a_member(volumes)?
                || !volumes[0].is_there() && self.looks.holds_a_block(present)?))
    }

    /// Whether they are files that each stand alone, such as `a.lzo.1` and `a.lzo.2`.
    fn are_rotated(&self, series: &Series, volumes: &[Volume]) -> Result<bool> {
        let leading = Vec::from_iter(volumes.iter().filter(|it| it.is_there()).take(3));
        let (is_narrow, is_first_there) = (series.width == 1, volumes[0].is_there());
        if leading.is_empty() || is_first_there && leading.len() == 1 {
            // A lone `a.lzo.aa` is a set, though it be empty. A lone `a.lzo.1` is not.
            return Ok(is_narrow || volumes[0].status.is_none());
        }
        let mut starts = 0;
        // The first is asked last, since the second mostly settles it.
        for volume in leading.iter().cycle().skip(1).take(leading.len()) {
            match self.looks.starts_a_member(volume)? {
                true => starts += 1,
                false => break,
            }
        }
        let first_is_whole = || self.looks.ends_a_member(&volumes[..1]);
        Ok(match is_narrow {
            true => starts > 0 || first_is_whole()?,
            false => starts == leading.len() && (!is_first_there || first_is_whole()?),
        })
    }

    /// Whether the volumes from `count` on are from another set.
    fn ends_after(&self, volumes: &[Volume], count: usize) -> Result<bool> {
        let (ours, rest) = volumes.split_at(count);
        let (last, next) = (&ours[count - 1], &rest[0]);
        let Some(first) = ours
            .iter()
            .find(|it| it.is_there())
            .filter(|_| last.is_there())
        else {
            return Ok(false);
        };
        let mtime = |volume: &Volume| volume.status.map(|status| status.version.mtime);
        let is_like_the_others = last.size() == first.size() && last.size() == next.size();
        let is_next_older = mtime(next) < mtime(first) && mtime(first) <= mtime(last);
        // Each look at a remote volume is a request, so it takes a reason.
        let is_worth_a_look =
            !is_like_the_others || is_next_older || !self.looks.folder.profile().is_metered;
        let full_len = if count == 1 { next } else { first }.size();
        if is_worth_a_look && self.looks.ends_a_member(ours)? {
            return Ok(last.size() < full_len || !self.looks.starts_a_member(next)?);
        }
        if count == 1 && self.looks.starts_a_member(next)? {
            return self.looks.starts_a_member(first);
        }
        // The end of a set may be damaged, or never have been written. Its last volume is still
        // short, and full ones that are all older follow it.
        if last.size() + NEARLY_FULL >= full_len {
            return Ok(false);
        }
        let oldest = ours.iter().filter_map(mtime).min();
        Ok(match oldest.zip(rest.iter().filter_map(mtime).max()) {
            Some((ours, theirs)) if theirs < ours => {
                next.size() == first.size() || ours.0.saturating_sub(theirs.0) >= ANOTHER_RUN
            }
            _ => false,
        })
    }
}
