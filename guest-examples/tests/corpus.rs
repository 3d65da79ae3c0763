//! Public example payloads, read from the folder that `SLUICE_CORPUS` names. With `--nocapture`,
//! these tests print what Claude would see.

use std::path::PathBuf;
use std::{env, fs};

use serde_json::{Value, json};
use sluice_guest::testing::{self, Report};
use sluice_guest::{Handler, Request};

use crate::case::{self, EVERYTHING};

/// What the host's own attributes add to each event.
const HOST_BYTES: usize = 130;

/// The names and texts of a platform's files, or `None` if there is no corpus.
fn files(platform: &str) -> Option<Vec<(String, String)>> {
    let Some(root) = env::var_os("SLUICE_CORPUS") else {
        eprintln!("skipped: SLUICE_CORPUS is not set");
        return None;
    };
    let entries = fs::read_dir(PathBuf::from(root).join(platform)).unwrap();
    let read = |entry: fs::DirEntry| {
        let name = entry.file_name().into_string().unwrap();
        (name, fs::read_to_string(entry.path()).unwrap())
    };
    let mut files: Vec<_> = entries.map(Result::unwrap).map(read).collect();
    files.sort();
    assert!(!files.is_empty(), "no files for {platform}");
    Some(files)
}

fn visit(value: &mut Value, each: &mut impl FnMut(&str, &mut Value)) {
    for (key, member) in value.as_object_mut().into_iter().flatten() {
        each(key, member);
        visit(member, each);
    }
    for item in value.as_array_mut().into_iter().flatten() {
        visit(item, each);
    }
}

fn request(platform: &str, name: &str, body: String) -> Request {
    match name.split_once('.') {
        Some((event, _)) if platform == "github" => Request::post(body).with_header("x-github-event", event),
        _ => Request::post(body),
    }
}

/// Runs each file with every event chosen and everyone in it listed.
fn run_all<H: Handler>(platform: &str) -> Option<Vec<(usize, Report)>> {
    let run = |(name, body): (String, String)| {
        let mut ids = Vec::new();
        visit(&mut serde_json::from_str(&body).unwrap(), &mut |key, value| {
            if key.ends_with("id") {
                ids.push(value.to_string().replace('"', ""));
            }
        });
        let size = body.len();
        let request = request(platform, &name, body).with_extra("sluice.listed", &ids.join(","));
        assert!(testing::run::<H>(request.clone(), "{}").is_ok(), "{name}");
        let report = testing::run::<H>(request, EVERYTHING).expect(&name);
        println!("== {platform}/{name}\n{report}");
        for judged in report.delivered() {
            assert!(!judged.event.content.is_empty(), "{name} says nothing");
        }
        (size, report)
    };
    Some(files(platform)?.into_iter().map(run).collect())
}

#[test]
fn github_takes_a_twentieth_of_the_bytes() {
    let Some(results) = run_all::<github::GitHub>("github") else {
        return;
    };
    let (mut raw, mut delivered) = (0, 0);
    for (size, report) in &results {
        assert_eq!(report.delivered().len(), 1, "{report}");
        raw += size;
        delivered += case::size(report) + HOST_BYTES;
    }
    println!("github: {raw} bytes in, {delivered} out");
    assert!(raw >= 20 * delivered);
}

#[test]
fn github_shows_no_text_once_everyone_is_a_stranger() {
    let threads = ["issue", "pull_request", "discussion", "commit_comment"];
    for (name, body) in files("github").unwrap_or_default() {
        if !threads.iter().any(|prefix| name.starts_with(prefix)) {
            continue;
        }
        let mut body: Value = serde_json::from_str(&body).unwrap();
        visit(&mut body, &mut |key, value| match key {
            "author_association" => *value = json!("CONTRIBUTOR"),
            "private" => *value = json!(false),
            "head" => *value = json!({"ref": "poison", "label": "poison", "repo": {"id": 0}}),
            "title" | "body" | "diff_hunk" | "path" => *value = json!("poison"),
            // A milestone's title is a maintainer's.
            "milestone" => *value = Value::Null,
            _ => {}
        });
        let request = request("github", &name, body.to_string());
        let report = testing::run::<github::GitHub>(request, EVERYTHING).unwrap();
        assert!(!format!("{report:?}").contains("poison"), "{name}: {report}");
    }
}

#[test]
fn every_other_platform_is_read() {
    let results = [
        run_all::<gitlab::GitLab>("gitlab"),
        run_all::<slack::Slack>("slack"),
        run_all::<telegram::Telegram>("telegram"),
        run_all::<discord::Discord>("discord"),
        run_all::<alertmanager::Alertmanager>("alertmanager"),
        run_all::<alertmanager::Alertmanager>("grafana"),
        run_all::<sentry::Sentry>("sentry"),
    ];
    for platform in results.into_iter().flatten() {
        assert!(platform.iter().any(|(_, report)| !report.delivered().is_empty()));
    }
}
