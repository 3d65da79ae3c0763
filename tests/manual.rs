//! The manual, held to the product.

use crate::support::*;
use std::fs;
use std::path::{Path, PathBuf};

fn files(dir: &Path, extension: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path());
    let walk = |path: PathBuf| {
        if path.join("mod.rs").exists() || path.with_extension("rs").is_file() && path.is_dir() {
            files(&path, extension)
        } else {
            vec![path]
        }
    };
    paths.flat_map(walk).filter(|path| path.extension().is_some_and(|end| end == extension)).collect()
}

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(repository().join(path)).unwrap()
}

fn blocks<'a>(page: &'a str, language: &'a str) -> impl Iterator<Item = &'a str> {
    page.split("```").skip(1).step_by(2).filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

#[test]
fn the_readmes_commands_lead_to_an_event_and_its_reply() {
    let site = Site::bare();
    site.write("sluice.toml", format!("listen = \"{}\"\n", site.address()));
    fs::create_dir(site.path("bin")).unwrap();
    // Linked, since running a file that this process has just written can fail as busy.
    std::os::unix::fs::symlink(repository().join("tests/claude-of-readme.sh"), site.path("bin/claude")).unwrap();
    std::os::unix::fs::symlink(binary(), site.path("bin/sluice")).unwrap();
    let path = format!("{}:{}", site.path("bin").display(), std::env::var("PATH").unwrap());

    let (readme, mut claude, mut printed) = (read("README.md"), None, String::new());
    for line in blocks(&readme, "sh").flat_map(str::lines).map(|line| line.split('#').next().unwrap().trim()) {
        let mut shell = site.program("sh");
        shell.env("PATH", &path).stdin(std::process::Stdio::null());
        match line.split_once(' ').unwrap() {
            // .ci/run has steps of its own for these.
            ("cargo", _) => assert!(repository().join(line.rsplit(' ').next().unwrap()).join("Cargo.toml").exists()),
            ("make", target) => assert_has(&read("Makefile"), &format!("\n{target}:")),
            ("sluice", "claude") => {
                claude = Some(Client::start(shell.args(["-c", &format!("exec {line}")])));
                eventually("the gateway", || site.json(&["status"])["gateway"]["bound"].as_str().map(drop));
            }
            _ => {
                let output = shell.args(["-c", line]).output().unwrap();
                assert!(output.status.success(), "{line}: {output:?}");
                printed += &String::from_utf8(output.stdout).unwrap();
            }
        }
        if let Some(claude) = claude.as_mut().filter(|_| line.contains("sluice send")) {
            let question = claude.push();
            assert_has(line, question.content.trim());
            claude.reply(&question, "A test fails.").unwrap();
        }
    }
    for part in ["acknowledged", "A test fails.", "is known to listen"] {
        assert_has(&printed, part);
    }
}

#[test]
fn the_example_config_and_provider_load() {
    let site = Site::bare();
    site.write("sluice.toml", blocks(&read("docs/config.md"), "toml").next().unwrap());
    assert_has(&site.run(&["senders"]).unwrap(), "12345");
    let provider = blocks(&read("docs/providers.md"), "toml").next().unwrap().to_owned();
    assert_eq!(sluice_host::provider::Provider::parse("docs", &provider).unwrap().signature.len(), 1);
}

#[test]
fn every_link_and_every_named_test_exists() {
    let tests: String = files(&repository().join("tests"), "rs").iter().map(read).collect();
    for page in [repository(), repository().join("docs")].iter().flat_map(|dir| files(dir, "md")) {
        let text = read(&page);
        for link in
            text.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next()).filter(|link| !link.contains(':'))
        {
            assert!(page.parent().unwrap().join(link).exists(), "{page:?} links to {link}");
        }
        if page.ends_with("security.md") || page.ends_with("ARCHITECTURE.md") {
            for name in text.split('`').filter(|word| word.matches('_').count() > 1 && !word.contains([' ', '\n'])) {
                assert!(tests.contains(&format!("fn {name}(")), "{page:?} names {name}");
            }
        }
    }
}
