//! `opscope merge`

/// Not built yet
#[derive(clap::Args)]
pub struct Arguments {}

pub fn run(_: &Arguments) -> anyhow::Result<()> {
    crate::output::show(|_| Ok(()))
}
