fn main() -> std::process::ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    lzofs_command::lzop::run(&arguments)
}
