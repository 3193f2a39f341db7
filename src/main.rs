fn main() -> std::process::ExitCode {
    lzofs::run_command_line()
}
