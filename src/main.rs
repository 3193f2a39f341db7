fn main() -> std::process::ExitCode {
    lzofs::cli::run(std::env::args_os().collect())
}
