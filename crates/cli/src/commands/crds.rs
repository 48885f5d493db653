use std::path::PathBuf;

use anyhow::Context;
use workgen_api::{Kind, crd};
use workgen_inspect::words::text::to_yaml;

use crate::{Verdict, output::Out};

#[derive(clap::Args)]
pub struct Args {
    /// Write one file for each kind into this folder, and print nothing
    #[arg(long, value_name = "FOLDER")]
    output_dir: Option<PathBuf>,
}

pub fn run(args: &Args, out: &mut Out) -> anyhow::Result<Verdict> {
    for kind in Kind::GENERATORS {
        let yaml = format!("---\n{}", to_yaml(&crd::definition(kind))?);
        match &args.output_dir {
            None => out.document(&yaml),
            Some(folder) => {
                let path = folder.join(format!("{}.yaml", kind.plural()));
                let written =
                    std::fs::create_dir_all(folder).and_then(|()| std::fs::write(&path, yaml));
                written.with_context(|| format!("can't write {}", path.display()))?;
            }
        }
    }
    Ok(Verdict::Clean)
}
