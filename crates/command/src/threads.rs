use lzofs_core::options;

#[derive(clap::Args)]
pub struct Threads {
    /// Threads that work at once [default: one per core]
    #[arg(long, value_name = "N", value_parser = options::count)]
    threads: Option<usize>,
}

impl Threads {
    pub fn count(&self) -> usize {
        self.threads.unwrap_or_else(lzofs_threads::cores)
    }
}
