use serde_json::{Value, json};

use crate::case::{case, transcript, with};

pub fn alert(status: &str, instance: &str, severity: &str) -> Value {
    json!({
        "status": status, "startsAt": "2026-03-01T10:00:00.123Z",
        "endsAt": "2026-03-01T10:09:00+01:00",
        "labels": {
            "alertname": "DiskFull", "job": "node", "instance": instance, "severity": severity,
        },
        "annotations": {
            "runbook": "https://wiki.example/disk", "summary": format!("{instance} is 97% full"),
        },
        "generatorURL": "https://prometheus.example/graph?g0.expr=disk",
    })
}

pub fn group(status: &str, alerts: Vec<Value>) -> Value {
    json!({
        "status": status, "groupKey": "{}:{alertname=\"DiskFull\"}", "alerts": alerts,
        "commonLabels": {"alertname": "DiskFull", "job": "node"},
        "commonAnnotations": {"runbook": "https://wiki.example/disk"},
    })
}

#[test]
fn alertmanager() {
    let mixed =
        vec![alert("resolved", "db1", "page"), alert("firing", "db2", "warning"), alert("firing", "db3", "critical")];
    let grafana = with(
        alert("firing", "db1", "info"),
        json!({
            "values": {"A": 97.2}, "panelURL": "https://grafana.example/d/1?viewPanel=2",
            "annotations": {"__orgId__": "1"},
        }),
    );
    let seen = transcript::<alertmanager::Alertmanager>(&[
        case("partly firing", "", with(group("firing", mixed), json!({"truncatedAlerts": 4}))),
        case("resolved", "", group("resolved", vec![alert("resolved", "db3", "critical")])),
        case("grafana", "", group("firing", vec![grafana])),
        case("older grafana", "", json!({"state": "ok", "ruleId": 3, "ruleName": "Disk", "message": "Back to normal"})),
    ]);
    insta::assert_snapshot!(seen);
}

#[test]
fn sentry() {
    let issue = |action| {
        json!({"action": action, "actor": {
            "type": "application", "id": "sentry",
        }, "data": {"issue": {
            "id": "501", "shortId": "PUMP-3", "title": "KeyError: 'rate'",
            "culprit": "pump.flow in read",
            "level": "error", "count": "14", "project": {"slug": "pump"},
            "web_url": "https://sentry.example/issues/501/",
        }}})
    };
    let frames = json!([
        {"filename": "pump/main.py", "lineno": 8, "function": "run", "in_app": true},
        {
            "filename": "pump/flow.py", "lineno": 31, "function": "read", "in_app": true,
            "context_line": "    row['rate']", "vars": {"key": "poison"},
        },
        {"filename": "lib/table.py", "lineno": 2, "in_app": false},
    ]);
    let metric = |action| {
        json!({"action": action, "data": {
            "description_text": "900 ms in the last 5 minutes",
            "web_url": "https://sentry.example/alerts/6/",
            "metric_alert": {
                "id": "70",
                "alert_rule": {
                    "id": "6", "name": "Slow checkout", "aggregate": "p95()", "projects": ["pump"],
                },
            },
        }})
    };
    let seen = transcript::<sentry::Sentry>(&[
        case("new issue", "issue", issue("created")),
        case("assigned, sent with no header", "", issue("assigned")),
        case(
            "issue alert",
            "event_alert",
            json!({"action": "triggered", "data": {"triggered_rule": "Any error", "event": {
                "issue_id": "501", "title": "KeyError: 'rate'", "level": "error", "release": "3.1",
                "tags": [["environment", "production"]], "request": {"data": "poison"},
                "exception": {"values": [{"stacktrace": {"frames": frames}}]},
                "web_url": "https://sentry.example/issues/501/events/9/",
            }}}),
        ),
        case("metric alert", "metric_alert", metric("critical")),
        case("metric alert resolved", "metric_alert", metric("resolved")),
        case(
            "comment",
            "comment",
            json!({
                "action": "created", "actor": {"type": "user", "id": 7, "name": "Operator"},
                "data": {"issue_id": 501, "project_slug": "pump", "comment": "Began with 3.1."},
            }),
        ),
    ]);
    insta::assert_snapshot!(seen);
}
