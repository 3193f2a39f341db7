//! Compiles the fast decoder once for each vector width, and runs the widest the processor has.

use super::{Job, fast};

pub type Decoder = fn(&mut [Job<'_>]);

/// The builds that this processor can run, by name and fastest first.
pub fn decoders() -> impl Iterator<Item = (&'static str, Decoder)> {
    let baseline: Decoder = fast::decode_batch;
    [
        #[cfg(target_arch = "x86_64")]
        ("AVX-512", x86::avx512()),
        #[cfg(target_arch = "x86_64")]
        ("AVX2", x86::avx2()),
        ("baseline", Some(baseline)),
    ]
    .into_iter()
    .filter_map(|(name, decoder)| Some((name, decoder?)))
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use super::{Decoder, Job, fast};

    /// Asking for GFNI, which shifts bytes, also leaves out the early AVX-512 processors that
    /// lower their clock for wide vectors.
    pub fn avx512() -> Option<Decoder> {
        #[target_feature(enable = "avx512bw,avx512vl,gfni")]
        fn decode_batch(jobs: &mut [Job<'_>]) {
            fast::decode_batch(jobs);
        }
        let detected = is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512vl")
            && is_x86_feature_detected!("gfni");
        // SAFETY: handed out only if the processor has the features.
        detected.then_some(|jobs| unsafe { decode_batch(jobs) })
    }

    pub fn avx2() -> Option<Decoder> {
        #[target_feature(enable = "avx2")]
        fn decode_batch(jobs: &mut [Job<'_>]) {
            fast::decode_batch(jobs);
        }
        // SAFETY: handed out only if the processor has the feature.
        is_x86_feature_detected!("avx2").then_some(|jobs| unsafe { decode_batch(jobs) })
    }
}
