//! What the command line can ask of a check. The analyses take these as plain values.

pub mod levels;

// A doc comment here would replace the verb's own help.
#[derive(Clone, Copy, Debug, Default, clap::Args)]
pub struct Allowances {
    /// Pass a program that runs nothing on a GPU, unless its snapshot lists calls
    #[arg(long)]
    pub allow_no_gpu: bool,

    /// Judge what the host launched, though kernels may launch more from the device
    #[arg(long)]
    pub allow_device_launches: bool,
}
