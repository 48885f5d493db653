//! Every link within the repository leads to a file, and to a heading in it.

use std::path::{Path, PathBuf};

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::*;

#[derive(Default)]
struct Page {
    anchors: Vec<String>,
    links: Vec<String>,
}

/// As GitHub makes it.
fn anchor(heading: &str) -> String {
    let kept = heading
        .chars()
        .filter(|c| c.is_alphanumeric() || " -_".contains(*c));
    kept.collect::<String>().to_lowercase().replace(' ', "-")
}

fn read(file: &Path) -> Page {
    let (text, mut page, mut heading) = (
        std::fs::read_to_string(file).unwrap(),
        Page::default(),
        String::new(),
    );
    for event in Parser::new_ext(&text, Options::ENABLE_TABLES) {
        match event {
            Event::Start(Tag::Heading { .. }) => heading.clear(),
            Event::Text(words) | Event::Code(words) => heading.push_str(&words),
            Event::End(TagEnd::Heading(_)) => page.anchors.push(anchor(&heading)),
            Event::Start(Tag::Link { dest_url, .. }) if !dest_url.contains("://") => {
                page.links.push(dest_url.to_string())
            }
            _ => {}
        }
    }
    page
}

#[test]
fn no_link_is_broken() {
    let docs = std::fs::read_dir(repository().join("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let readmes =
        ["README.md", "charts/fleet-workgen/README.md"].map(|path| repository().join(path));
    let (mut checked, mut broken) = (0, Vec::<(PathBuf, String)>::new());
    for file in docs.chain(readmes) {
        for link in read(&file).links {
            let (path, anchor) = link.split_once('#').unwrap_or((&link, ""));
            let target = if path.is_empty() {
                file.clone()
            } else {
                file.with_file_name(path)
            };
            if !target.exists()
                || !anchor.is_empty() && !read(&target).anchors.iter().any(|found| found == anchor)
            {
                broken.push((file.clone(), link));
            }
            checked += 1;
        }
    }
    assert!(
        checked > 30 && broken.is_empty(),
        "of {checked} links: {broken:#?}"
    );
}
