fn main() -> std::process::ExitCode {
    inkloom_cli::run(std::env::args_os()).into()
}
