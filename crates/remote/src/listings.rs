//! What a site has said about its names, kept for `--metadata-ttl`.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::{Duration, Instant};

use lru::LruCache;
use lzofs_format::error::{Error, Result};
use lzofs_threads::sync::Mutex;
use tokio::sync::OnceCell;

use crate::backend::Item;

/// About 40 MB of them.
const MAX_NAMES: usize = 250_000;
/// However large: these are being read.
const MIN_ANSWERS: usize = 64;

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Question {
    /// The names of one folder whose keys start so.
    Prefix(String),
    Key(String),
}

impl Question {
    /// Those that could tell of a key, widest first: its folder, its name as far as each dot, with
    /// that dot and without, its whole name as a prefix, and the key alone.
    pub fn all_about(key: &str) -> impl Iterator<Item = Self> {
        let name = key.rfind('/').map_or(0, |slash| slash + 1);
        let dots = key.match_indices('.').map(|(at, _)| at);
        let ends = [name].into_iter().chain(
            dots.filter(move |&at| at > name)
                .flat_map(|at| [at, at + 1]),
        );
        let prefixes = ends.chain([key.len()]).map(|end| key[..end].to_owned());
        prefixes.map(Self::Prefix).chain([Self::Key(key.into())])
    }
}

pub type Names = Vec<(Box<str>, Item)>;

pub enum Answer {
    /// In order, each name once. Then the keys that are no name's, from the folder on.
    Names(Names, Names),
    /// More than a page. Counts the lookups that it could not answer.
    TooMany(AtomicUsize),
    /// The storage would not list.
    Refused(Error),
}

type Slot = Arc<OnceCell<(Instant, Arc<Answer>)>>;

pub struct Listings {
    ttl: Duration,
    kept: Mutex<Kept>,
}

struct Kept {
    /// Each with its weight.
    slots: LruCache<Question, (Slot, usize)>,
    weight: usize,
}

impl Kept {
    fn remove(&mut self, question: &Question) {
        self.weight -= self.slots.pop(question).map_or(0, |(_, weight)| weight);
    }
}

impl Listings {
    pub fn new(ttl: Duration) -> Self {
        let slots = LruCache::unbounded();
        let kept = Mutex::new(Kept { slots, weight: 0 });
        Self { ttl, kept }
    }

    pub fn known(&self, question: &Question) -> Option<Arc<Answer>> {
        let mut kept = self.kept.lock();
        let (time, answer) = kept.slots.get(question)?.0.get()?;
        (time.elapsed() < self.ttl).then(|| Arc::clone(answer))
    }

    /// Threads with one question share one request.
    pub async fn answer(
        &self,
        question: &Question,
        ask: impl Future<Output = Result<Answer>>,
    ) -> Result<Arc<Answer>> {
        if self.ttl.is_zero() {
            return ask.await.map(Arc::new);
        }
        let slot = self.slot(question);
        let started = Instant::now();
        let filled = slot.get_or_try_init(async || {
            // Whoever was asking has failed. Each in turn would take as long again.
            if started.elapsed() > Duration::from_secs(30) {
                return Err(Error::failed("the server does not answer"));
            }
            let answer = ask.await?;
            if let Answer::Names(names, _) = &answer {
                self.weigh(question, names.len());
            }
            Ok((Instant::now(), Arc::new(answer)))
        });
        Ok(Arc::clone(&filled.await?.1))
    }

    pub fn keeps_answers(&self) -> bool {
        !self.ttl.is_zero()
    }

    /// Takes an answer that nobody has asked for yet, in place of an earlier one.
    pub async fn keep(&self, question: &Question, answer: Answer) -> Result<Arc<Answer>> {
        self.kept.lock().remove(question);
        self.answer(question, async { Ok(answer) }).await
    }

    /// An answer that is still on its way is forgotten too.
    pub fn forget(&self, key: &str) {
        let mut kept = self.kept.lock();
        Question::all_about(key).for_each(|question| kept.remove(&question));
    }

    fn slot(&self, question: &Question) -> Slot {
        let is_old = |slot: &Slot| slot.get().is_some_and(|got| got.0.elapsed() >= self.ttl);
        let mut kept = self.kept.lock();
        match kept.slots.get(question) {
            Some((slot, _)) if !is_old(slot) => return Arc::clone(slot),
            _ => kept.remove(question),
        }
        while let Some((oldest, (slot, _))) = kept.slots.peek_lru()
            && (is_old(slot) || kept.weight > MAX_NAMES && kept.slots.len() > MIN_ANSWERS)
        {
            let oldest = oldest.clone();
            kept.remove(&oldest);
        }
        let slot = Slot::default();
        kept.slots.put(question.clone(), (Arc::clone(&slot), 2));
        kept.weight += 2;
        slot
    }

    fn weigh(&self, question: &Question, names: usize) {
        let kept = &mut *self.kept.lock();
        if let Some((_, weight)) = kept.slots.get_mut(question) {
            *weight += names;
            kept.weight += names;
        }
    }
}
