//! Takes promtool out of Debian's package. Installing that would need root, and would start a server.

use std::{fs, path::Path, process::Command};

use anyhow::{Result, ensure};

pub fn unpack_promtool(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder)?;
    let scratch = tempfile::tempdir_in(folder)?;
    // apt gets lists of its own. Later releases have moved the program into a package of its name.
    let script = r#"mkdir -p lists/partial && apt="apt-get -qq -o Dir::State::lists=$PWD/lists -o Dir::Cache=$PWD" &&
        $apt update && { $apt download promtool || $apt download prometheus; } && dpkg-deb --extract ./*.deb ."#;
    let output = Command::new("sh")
        .args(["-c", script])
        .current_dir(&scratch)
        .output()?;
    ensure!(
        output.status.success(),
        "apt-get failed: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(fs::rename(
        scratch.path().join("usr/bin/promtool"),
        folder.join("promtool"),
    )?)
}
