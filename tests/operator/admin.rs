//! `admin_listen` and the log.

use crate::support::{Answer, Client, Process, SECRET, Site, assert_has, eventually, free_port, route};
use serde_json::Value;

fn site_with_admin() -> (Site, impl Fn(&str) -> Answer) {
    let address = format!("127.0.0.1:{}", free_port());
    let site = Site::new(&format!("admin_listen = \"{address}\"\n{}", route("hook", "generic", "")));
    let http = site.http.clone();
    (site, move |path| eventually("the admin port", || Answer::of(http.get(format!("http://{address}{path}"))).ok()))
}

#[test]
fn metrics_count_requests_and_stay_off_the_ingress_port() {
    let (site, admin) = site_with_admin();
    let _gateway = site.serve();
    site.post("/hook", "one").id();
    site.post("/hook", "two").id();
    site.post_raw("/hook", &[], "unsigned");
    let metrics = admin("/metrics");
    assert_eq!(metrics.headers["content-type"], "text/plain; version=0.0.4");
    for line in [
        "sluice_requests_total{route=\"hook\",outcome=\"refused\"} 1\n",
        "sluice_events_queued{route=\"hook\"} 2\n",
        "sluice_sessions{route=\"hook\"} 0\n",
    ] {
        assert_has(&metrics.body, line);
    }
    for sample in metrics.body.lines().filter(|line| !line.starts_with('#')) {
        assert_has(&metrics.body, &format!("# TYPE {} ", sample.split('{').next().unwrap()));
        sample.rsplit(' ').next().unwrap().parse::<u64>().unwrap();
    }
    assert_eq!(admin("/hook").status, 404);
    for path in ["/metrics", "/healthz"] {
        assert_eq!(Answer::of(site.http.get(site.url(path))).unwrap().status, 404);
    }
}

#[test]
fn health_fails_while_the_ingress_port_is_taken() {
    let (site, admin) = site_with_admin();
    let holder = std::net::TcpListener::bind(site.address()).unwrap();
    let _session = Client::start(&mut site.command(&["mcp"]));
    let sick = eventually("a 503", || Some(admin("/healthz")).filter(|answer| answer.status == 503));
    assert_has(&sick.body, "cannot listen on");
    drop(holder);
    assert_eq!(eventually("a 200", || Some(admin("/healthz")).filter(|answer| answer.status == 200)).body, "ok");
}

#[test]
fn json_logs_have_one_object_a_line_and_no_secret_or_body() {
    let site = Site::new(&route("hook", "generic", ""));
    let gateway = Process::spawn(site.command(&["serve", "--log-format", "json"]).env("SLUICE_LOG", "trace"));
    gateway.wait_for_log("listening on");
    site.post("/hook", "private words").id();
    site.post_raw("/hook", &[], "private words");
    gateway.wait_for_log("401 for");

    let log = gateway.log();
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let refusal = lines.iter().find(|line| line["level"] == "WARN").unwrap();
    assert_eq!(refusal["route"], "hook");
    assert_has(refusal["message"].as_str().unwrap(), "header is missing");
    assert!(lines.iter().all(|line| line["timestamp"].is_string()));
    assert!(!log.contains(SECRET) && !log.contains("private words"), "{log}");
}
