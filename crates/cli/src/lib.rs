//! The `inkloom` command: arguments in, library calls, results and progress out.

mod commands;
mod interrupt;
mod loading;
mod progress;
mod ranks;
mod terminal;

use std::ffi::OsString;
use std::io;

use clap::error::ErrorKind;
use clap::{Parser, Subcommand};
use inkloom::Message;

use commands::{completions, export, fill, generate, info, next, read, score, serve, train};
use terminal::note;

const FAILURE: u8 = 1;
const WRONG_USAGE: u8 = 2;
const INTERRUPTED: u8 = 130;

/// Train a small neural text generator on your own text, and write more of it
#[derive(Parser)]
#[command(
    name = "inkloom",
    version,
    after_help = "Examples:\n  inkloom train novel.txt\n  inkloom generate novel.safetensors"
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Train(train::Args),
    Read(read::Args),
    Generate(generate::Args),
    Reply(generate::ReplyArgs),
    Fill(fill::Args),
    Next(next::Args),
    Score(score::Args),
    Info(info::Args),
    Serve(serve::Args),
    Export(export::Args),
    Completions(completions::Args),
}

/// Why a command ended early.
#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error("{}", .0.message().spelled(Message::flag))]
    Library(#[from] inkloom::Error),
    #[error("cannot write the output: {0}")]
    Output(#[from] io::Error),
    #[cfg(feature = "mpi")]
    #[error("rank {}: {}", .0, .1.message().spelled(Message::flag))]
    Rank(usize, inkloom::Error),
    #[error("interrupted")]
    Interrupted,
}

type Outcome = Result<(), Failure>;

/// Runs a command line, whose first word is the program's name, and returns its exit status.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let command = match Cli::try_parse_from(arguments) {
        Ok(cli) => cli.command,
        Err(error) => return refuse(&error),
    };
    interrupt::install();
    let outcome = match command {
        Command::Train(args) => ranks::with_process_group(|group| args.run(group)),
        Command::Read(args) => args.run(),
        Command::Generate(args) => args.run(),
        Command::Reply(args) => args.run(),
        Command::Fill(args) => args.run(),
        Command::Next(args) => args.run(),
        Command::Score(args) => args.run(),
        Command::Info(args) => args.run(),
        Command::Serve(args) => args.run(),
        Command::Export(args) => args.run(),
        Command::Completions(args) => args.run(),
    };
    match outcome {
        Ok(()) => 0,
        Err(Failure::Output(error)) if error.kind() == io::ErrorKind::BrokenPipe => 0,
        Err(Failure::Interrupted) => INTERRUPTED,
        Err(failure) => {
            note(format!("error: {failure}").replace('\n', "\\n"));
            if matches!(failure, Failure::Library(inkloom::Error::Usage(_))) { WRONG_USAGE } else { FAILURE }
        }
    }
}

/// Prints help whole, and a mistake as one line.
fn refuse(error: &clap::Error) -> u8 {
    if error.use_stderr() && error.kind() != ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand {
        let text = error.to_string();
        let lines =
            text.lines().map(str::trim).take_while(|line| !line.starts_with("Usage:") && !line.starts_with("For more"));
        note(lines.filter(|line| !line.is_empty()).collect::<Vec<_>>().join(" "));
    } else {
        let _ = error.print();
    }
    if error.use_stderr() { WRONG_USAGE } else { 0 }
}
