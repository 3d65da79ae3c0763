//! `sluice handler test`: samples through the same steps as a request, with no server and no store.

use crate::cli::Reported;
use crate::cli::args::HandlerTest;
use crate::cli::output::{self, say};
use crate::cli::sample::Sample;
use crate::config::{self, Config, Overrides, Place, RouteConfig, SecretConfig, Size};
use crate::gateway::{Authenticated, Head, Judge, Payload};
use crate::home::{self, Home};
use crate::sandbox::{Decision, Failure, Judged, Outcome, Usage};
use crate::secret::Source;
use crate::store::{Keys, NewEvent};
use crate::text;
use anyhow::{Context, Result, ensure};
use axum::http::{Method, Uri};
use serde_json::{Value, json};
use std::path::Path;
use std::sync::Arc;

struct Trial {
    /// The part that is the same on every run.
    result: Value,
    /// The same, for people.
    shown: String,
    log: String,
    usage: Usage,
}

pub fn run(home: &Home, args: &HandlerTest) -> Result<()> {
    let route = route(home, args)?;
    let (_, handler) = super::load(home, &args.file, &route.limits)?;
    let keys = Keys::default();
    let judge = Judge::new(&route, &keys, &[], Ok(&handler));
    let mut report = Vec::new();
    let mut passed = true;
    // A shell's `samples/*` takes in the files that stand beside the samples.
    for path in
        args.samples.iter().filter(|path| path.extension().is_none_or(|end| end != "expected" && end != "headers"))
    {
        let Trial { result, shown, log, usage } = trial(&judge, Sample::read(Some(path), &args.headers)?);
        let fault = compare(path, &result, args.update)?;
        passed &= fault.is_none();
        let limits = &route.limits;
        if args.format.json {
            let micros = usage.time.as_micros() as u64;
            let usage = json!({ "fuel": usage.fuel, "fuel_limit": usage.fuel_limit, "memory": usage.memory, "memory_limit": limits.memory.0, "micros": micros });
            report.push(json!({ "sample": path, "result": result, "log": log, "usage": usage, "fault": fault }));
            continue;
        }
        say!("== {}\n{shown}", path.display())?;
        if !log.is_empty() {
            say!("log:\n{}", log.trim_end())?;
        }
        say!(
            "fuel {} of {}, memory {} of {}, time {:.2?} of {}",
            usage.fuel,
            usage.fuel_limit,
            Size(usage.memory),
            limits.memory,
            usage.time,
            limits.time
        )?;
        say!("{}\n", fault.map_or("ok".into(), |fault| format!("FAILED: {fault}")))?;
    }
    if args.format.json {
        output::json(&report)?;
    }
    ensure!(passed, Reported);
    Ok(())
}

fn route(home: &Home, args: &HandlerTest) -> Result<RouteConfig> {
    let mut route = match &args.route {
        Some(name) => {
            let route = Config::load(home, Overrides::default())?.route(name)?.clone();
            Arc::into_inner(route).expect("the config that shared it is gone")
        }
        None => {
            let (name, provider) = config::provider(home, &args.provider.as_str().into(), &Place::default())?;
            let own_handler = args.file == Path::new(&provider.handler);
            let route = RouteConfig::plain("test", &name, provider);
            RouteConfig { settings: if own_handler { route.settings } else { "{}".into() }, ..route }
        }
    };
    if let Some(settings) = &args.settings {
        serde_json::from_str::<serde_json::Map<_, _>>(settings).context("--settings must be a JSON object")?;
        route.settings.clone_from(settings);
    }
    // Targets are checked as on a route that can reply. Nothing reads this token, or sends anything.
    route.token = Some(SecretConfig { source: Source::Env(String::new()), place: Place::default() });
    route.api = Some(String::new());
    Ok(route)
}

fn trial(judge: &Judge, sample: Sample) -> Trial {
    let head = Head::new(&judge.route.provider, &Method::POST, &Uri::from_static("/test"), &sample.headers);
    let payload = Payload::read(judge.route, Authenticated::vouched_for(head, sample.body.into()));
    let run = judge.run(&payload);
    let described = run.result.and_then(|outcome| match outcome {
        Outcome::Ignored(reason) => Ok((json!({ "ignored": reason }), format!("ignored: {reason}"))),
        Outcome::Events(events) => {
            let described = events.into_iter().map(|judged| describe(judge, &payload, judged));
            let (events, shown): (Vec<_>, Vec<_>) = described.collect::<Result<_, _>>()?;
            Ok((json!({ "events": events }), if shown.is_empty() { "no event".into() } else { shown.join("\n") }))
        }
    });
    let (result, shown) = described.unwrap_or_else(|failure| {
        (json!({ "failed": failure.cause, "detail": failure.detail }), format!("failed: {failure}"))
    });
    Trial { result, shown, log: run.log, usage: run.usage }
}

fn describe(judge: &Judge, payload: &Payload, judged: Judged) -> Result<(Value, String), Failure> {
    let decision = match &judged.decision {
        Decision::Allow => "allow".into(),
        Decision::IfListed => "if-listed".into(),
        Decision::Deny(reason) => format!("deny: {reason}"),
    };
    let target = judged
        .target
        .as_ref()
        .map(|target| json!({ "kind": target.kind, "params": Value::from_iter(target.params.clone()) }));
    let (admitted, event) = (judged.admitted, &judged.event);
    let (content, topic, dedupe_key) =
        (text::Clean::new(event.content.clone()), event.topic.clone(), event.dedupe_key.clone());
    let NewEvent { meta, reason, .. } = judge.record(payload, judged)?;
    let mut shown = format!("{}\ndecision: {decision}", text::tag(&meta, &content));
    if !admitted {
        shown += &format!("\nnot delivered: {}", reason.unwrap_or_default());
    }
    shown += &format!("\ntarget: {}", target.as_ref().map_or("none, so the event is one-way".into(), Value::to_string));
    let mut json = json!({ "content": content, "meta": meta, "decision": decision, "target": target });
    for (key, value) in [("topic", topic), ("dedupe_key", dedupe_key)] {
        if let Some(value) = value {
            shown += &format!("\n{key}: {value}");
            json[key] = value.into();
        }
    }
    Ok((json, shown))
}

/// What is wrong with this result, if anything.
fn compare(sample: &Path, result: &Value, update: bool) -> Result<Option<String>> {
    let path = sample.with_added_extension("expected");
    let actual = format!("{result:#}\n");
    if update {
        std::fs::write(&path, &actual).with_context(|| format!("cannot write {}", path.display()))?;
        return Ok(None);
    }
    if !path.exists() {
        return Ok(result.get("failed").map(|_| "the handler failed".into()));
    }
    let expected: Value = serde_json::from_str(&home::read_text(&path)?)
        .with_context(|| format!("{} is not valid JSON", path.display()))?;
    Ok((expected != *result).then(|| {
        let expected = format!("{expected:#}\n");
        format!(
            "it differs from {} (--update rewrites that):\n{}",
            path.display(),
            similar::TextDiff::from_lines(&expected, &actual).unified_diff()
        )
    }))
}
