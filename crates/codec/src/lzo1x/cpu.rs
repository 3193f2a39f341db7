//! Compiles the hot loops once for each vector width, and runs the widest the processor has.

use std::sync::LazyLock;

use super::fast::{self, Build};
use super::{blend, steps};
use crate::Job;

pub type Decoder = fn(&mut [Job<'_>]);

/// The fastest build, unless `LZOFS_DECODER` names another that this processor can run.
pub static CHOSEN: LazyLock<Decoder> = LazyLock::new(|| {
    let wanted = std::env::var_os("LZOFS_DECODER").unwrap_or_default();
    let chosen = decoders().min_by_key(|(name, _)| wanted != *name);
    chosen.map_or(baseline, |(_, decoder)| decoder)
});

/// The builds that this processor can run, by name and fastest first.
pub fn decoders() -> impl Iterator<Item = (&'static str, Decoder)> {
    [
        #[cfg(target_arch = "x86_64")]
        ("AVX-512", x86::avx512()),
        #[cfg(target_arch = "x86_64")]
        ("AVX2", x86::avx2()),
        ("baseline", Some(baseline as Decoder)),
    ]
    .into_iter()
    .filter_map(|(name, decoder)| Some((name, decoder?)))
}

fn baseline(jobs: &mut [Job<'_>]) {
    let build = Build {
        planner: steps::plan,
        leap_planner: None,
        narrow: blend::narrow,
        wide: blend::wide,
    };
    fast::decode_batch(jobs, build);
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use super::{Build, Decoder, Job, blend, fast, steps};
    use crate::lzo1x::steps_avx2;

    /// Asking for GFNI, which shifts bytes, also leaves out the early AVX-512 processors that
    /// lower their clock for wide vectors. On a Skylake Xeon this build decodes 28% faster alone,
    /// but makes whole reads 8 to 14% slower.
    pub fn avx512() -> Option<Decoder> {
        #[target_feature(enable = "avx512bw,avx512vl,gfni")]
        fn decode_batch(jobs: &mut [Job<'_>]) {
            let build = Build {
                // Unlike the function that it calls, a closure gets these features.
                planner: |input, len, steps| steps::plan(input, len, steps),
                leap_planner: Some(|len, steps| steps_avx2::plan_leaps(len, steps)),
                narrow: |matched, literals, len| blend::narrow_avx2(matched, literals, len),
                wide: |matched, literals, len| blend::wide_avx2(matched, literals, len),
            };
            fast::decode_batch(jobs, build);
        }
        let detected = is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512vl")
            && is_x86_feature_detected!("gfni");
        // SAFETY: handed out only if the processor has the features.
        detected.then_some(|jobs| unsafe { decode_batch(jobs) })
    }

    pub fn avx2() -> Option<Decoder> {
        #[target_feature(enable = "avx2")]
        fn decode_batch(jobs: &mut [Job<'_>]) {
            let build = Build {
                planner: |input, len, steps| steps_avx2::plan(input, len, steps),
                leap_planner: Some(|len, steps| steps_avx2::plan_leaps(len, steps)),
                narrow: |matched, literals, len| blend::narrow_avx2(matched, literals, len),
                wide: |matched, literals, len| blend::wide_avx2(matched, literals, len),
            };
            fast::decode_batch(jobs, build);
        }
        // SAFETY: handed out only if the processor has the feature.
        is_x86_feature_detected!("avx2").then_some(|jobs| unsafe { decode_batch(jobs) })
    }
}

/// Runs `work`, which must be inlined, as compiled for AVX2 if the processor has that.
#[inline(always)]
pub fn with_avx2<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        #[target_feature(enable = "avx2")]
        fn widened<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        // SAFETY: the processor has the feature.
        return unsafe { widened(work) };
    }
    work()
}
