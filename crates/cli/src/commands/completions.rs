use clap::CommandFactory;
use clap_complete::Shell;

use crate::terminal::Output;
use crate::{Cli, Outcome};

/// Print a script that completes commands and flags in a shell
#[derive(clap::Args)]
#[command(after_help = "Examples:
  inkloom completions bash > ~/.local/share/bash-completion/completions/inkloom
  inkloom completions zsh > \"${fpath[1]}/_inkloom\"
  inkloom completions fish > ~/.config/fish/completions/inkloom.fish")]
pub struct Args {
    shell: Shell,
}

impl Args {
    pub fn run(self) -> Outcome {
        // Written to memory first, since the generator panics on a closed pipe.
        let (mut script, mut output) = (Vec::new(), Output::new());
        clap_complete::generate(self.shell, &mut Cli::command(), "inkloom", &mut script);
        output.text(&String::from_utf8_lossy(&script))?;
        Ok(output.flush()?)
    }
}
