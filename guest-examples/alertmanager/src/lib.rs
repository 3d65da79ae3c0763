//! Notifications from Prometheus Alertmanager, and from Grafana, which extends its format.
//!
//! A notification is the whole state of one group of alerts. So it makes one event, and a later
//! one for the same group can take its place.

use std::borrow::Cow;

use sluice_guest::{Event, Handler, Json, Outcome, Request, Result, Target};
use support::{Kind, Prose, Settings, clip, joined};

/// Claude acts on an outage, not on each of its thousand symptoms.
const ALERTS_SHOWN: usize = 50;
const PAIRS_SHOWN: usize = 40;

type Pairs<'a> = Vec<(Cow<'a, str>, Cow<'a, str>)>;

pub struct Alertmanager;

impl Handler for Alertmanager {
    type Settings = Settings;
    const ONE_CALL: bool = true;

    fn transform(request: Request, settings: &Settings) -> Result<Outcome> {
        let document = request.json()?;
        let body = document.root();
        // Grafana's older format has a `state` and no list of alerts.
        let is_over = is_resolved(body) || body.at("/state").is("ok");
        let alerts = body.at("/alerts").items();
        let (resolved, firing): (Vec<_>, Vec<_>) = alerts.partition(|&alert| is_over || is_resolved(alert));
        let kind = Kind::new("alert", if is_over { "resolved" } else { "firing" });
        if let Some(refusal) = settings.events.refuses(&kind, true) {
            return Ok(refusal);
        }

        let labels = pairs(body.at("/commonLabels"), &[]);
        let annotations = pairs(body.at("/commonAnnotations"), &[]);
        let name = body.first(&["/commonLabels/alertname", "/groupLabels/alertname", "/ruleName", "/title"]);
        let count = |alerts: &[Json], state| (!alerts.is_empty()).then(|| format!("{} {state}", alerts.len()));
        let counts = joined([count(&firing, "firing"), count(&resolved, "resolved")]);
        let group = group_key(body);
        let mut event = kind
            .start()
            .meta("alertname", clip(name.str().into(), 200))
            .meta("severity", severity(if is_over { &resolved } else { &firing }))
            .topic(group.as_deref())
            .reply_to(Target::new("http").param("conversation", group))
            .part("", name.text().unwrap_or("Alerts".into()))
            .part(": ", if counts.is_empty() { &kind.action } else { &counts })
            .line("", label_list(labels.iter().filter(|(name, _)| name != "alertname")));
        for (name, text) in &annotations {
            event = event.line("", &**name).value(&**text);
        }

        let mut alerts = firing.iter().chain(&resolved).enumerate();
        for (index, alert) in alerts.by_ref().take(ALERTS_SHOWN) {
            event = describe(*alert, index >= firing.len(), &labels, &annotations, event);
        }
        let dropped: usize = body.at("/truncatedAlerts").str().parse().unwrap_or(0);
        let hidden = alerts.count().saturating_add(dropped);
        let urls = ["/alerts/0/panelURL", "/alerts/0/generatorURL", "/ruleUrl", "/externalURL"];
        Ok(event
            .line("", (hidden > 0).then(|| format!("and {hidden} more")))
            .words("", (!body.at("/alerts").exists()).then(|| body.at("/message")))
            .link("", body.first(&urls))
            .into())
    }
}

sluice_guest::export!(Alertmanager);

fn is_resolved(alert: Json) -> bool {
    alert.at("/status").is("resolved")
}

fn group_key(body: Json) -> Option<String> {
    let key = body.first(&["/groupKey", "/ruleUid", "/ruleId"]).text();
    let labels = || Some(label_list(&pairs(body.at("/groupLabels"), &[])));
    key.map(String::from).or_else(labels)
}

/// The gravest severity among `alerts`, since a group need not have one in common.
fn severity(alerts: &[Json]) -> Option<String> {
    const GRAVEST_FIRST: [&str; 5] = ["critical", "page", "error", "warning", "info"];
    let rank = |severity: &Cow<str>| {
        let known = GRAVEST_FIRST.iter().position(|known| severity.eq_ignore_ascii_case(known));
        known.unwrap_or(GRAVEST_FIRST.len())
    };
    let severities = alerts.iter().filter_map(|alert| alert.at("/labels/severity").text());
    severities.min_by_key(rank).map(|severity| clip(severity.into(), 50))
}

/// The labels or annotations in `table`, but for the `common` ones and Grafana's private ones.
fn pairs<'a>(table: Json<'a>, common: &[(Cow<str>, Cow<str>)]) -> Pairs<'a> {
    let is_new = |name: &str| !name.starts_with("__") && common.iter().all(|pair| pair.0 != name);
    let entries = table.entries().filter(|(name, _)| is_new(name));
    let texts = entries.map(|(name, value)| (name, value.str()));
    texts.filter(|(_, text)| !text.is_empty()).take(PAIRS_SHOWN).collect()
}

fn label_list<'p, 'a: 'p>(pairs: impl IntoIterator<Item = &'p (Cow<'a, str>, Cow<'a, str>)>) -> String {
    let pairs = pairs.into_iter().map(|(name, value)| clip(format!("{name}={value}"), 200));
    pairs.collect::<Vec<_>>().join(" ")
}

/// Adds what sets one alert apart from its group.
fn describe(alert: Json, resolved: bool, labels: &Pairs, annotations: &Pairs, event: Event) -> Event {
    let (lead, time) = match resolved {
        true => (" at ", alert.at("/endsAt").str()),
        false => (" since ", alert.at("/startsAt").str()),
    };
    let mut event = event
        .line("- ", if resolved { "resolved" } else { "firing" })
        .part(lead, without_fraction(&time))
        .value(label_list(&pairs(alert.at("/labels"), labels)));
    for (name, text) in pairs(alert.at("/annotations"), annotations) {
        event = event.line("  ", name).value(text);
    }
    event.line("  values: ", label_list(&pairs(alert.at("/values"), &[])))
}

fn without_fraction(time: &str) -> String {
    let (seconds, rest) = time.split_once('.').unwrap_or((time, ""));
    [seconds, rest.trim_start_matches(|c: char| c.is_ascii_digit())].concat()
}
