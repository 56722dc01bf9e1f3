//! `init`.

use snapkeep::Result;
use snapkeep::options::InitOptions;

use crate::cli::app::App;
use crate::cli::exit::Exit;
use crate::cli::shared_args::NewStoreArgs;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  snapkeep init --store /mnt/backup/store --parity 2%
  snapkeep init --encrypt --key-file ~/snapkeep.key --store s3://backups/agents")]
pub(crate) struct Args {
    /// Encrypt it, under a key file (made if absent) or a password
    #[arg(long)]
    encrypt: bool,
    /// Let other machines only add to it; this one is trusted with retention and gc
    #[arg(long, conflicts_with = "single_writer")]
    append_only: bool,
    #[command(flatten)]
    new: NewStoreArgs,
}

pub(crate) fn run(args: Args, app: &App) -> Result<Exit> {
    let mut options = InitOptions::default();
    options.encrypt = args.encrypt;
    options.format = args.new.format.unwrap_or_default();
    options.parity = args.new.parity.unwrap_or_default();
    options.single_writer = args.new.single_writer;
    options.append_only = args.append_only;
    options.save_key_setting = true;
    let report = app.call.init(&options)?;
    let kind = if report.encrypted { "an encrypted" } else { "an unencrypted" };
    app.ui.say(format!("Made {kind} store at {}", report.store));
    if options.single_writer {
        app.ui.say("Only this machine may write to it.");
    } else if options.append_only {
        app.ui.say("It is append-only. Give its clients no right to delete or overwrite, as `snapkeep serve` does.");
    }
    if report.saved_key_setting {
        app.ui.say("Saved the key setting in the config, so that later commands need no flag.");
    }
    app.ui.document(&report);
    Ok(Exit::Done)
}
