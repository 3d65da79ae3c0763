//! Config, provider and secret files as people get them wrong, and as editors save them.

use crate::support::{SECRET, Site, assert_has, route, signature};

const ROUTE: &str = "[routes.ci]\nprovider = \"generic\"\nsecret = { file = \"secret\" }\n";
const PROVIDER: &str = r#"# Café
setup = """
Two
lines."""

[[signature]]
scheme = "hmac-sha256"
header = "x-own"
value = "{hex}"
"#;

/// Each is a whole file, in which `ROUTE;` stands for a good route, and `hunter2` for a secret.
const BAD_CONFIGS: &[&str] = &[
    "",
    "lisen = \"127.0.0.1:8788\"",
    "listen = 8788",
    "listen = \"example.com:80\"",
    "listen = “127.0.0.1:8788”",
    "listen\u{a0}= \"127.0.0.1:8788\"",
    "max_connections = 0",
    "WEBHOOK_SECRET=hunter2",
    "secret = \"hunter2\"",
    "hunter2",
    "[routes.ci",
    "[route.ci]",
    "[routes]\nsecret = \"hunter2\"",
    "[routes.ci]\nsecret = { file = \"secret\" }",
    "[routes.ci]\nprovider = github",
    "[routes.ci]\nprovider = \"githib\"",
    "[routes.ci]\nprovider = \"jenkins\"",
    "[routes.ci]\nprovider = { path = \"absent.toml\" }",
    "[routes.\"my ci\"]\nprovider = \"github\"",
    "[routes.events]\nprovider = \"github\"",
    "[routes.ci]\nprovider = \"github\"",
    "[routes.ci]\nprovider = \"github\"\nsecret = \"hunter2\"",
    "[routes.ci]\nprovider = \"github\"\nsecret = \"hunter2",
    "[routes.ci]\nprovider = \"github\"\nsecret = [{ value = \"hunter2\" }]",
    "[routes.ci]\nprovider = \"github\"\nsecret = { env = \"SECRET=hunter2\" }",
    "[routes.ci]\nprovider = \"github\"\nsecret = { env = \"UNSET\" }",
    "[routes.ci]\nprovider = \"github\"\nsecret = { file = \"absent\" }",
    "[routes.ci]\nprovider = \"github\"\nsecret = { file = \"empty\" }",
    "[routes.ci]\nprovider = \"discord\"\nsecret = { file = \"secret\" }",
    "[routes.ci]\nprovider = \"telegram\"\npoll = true",
    "ROUTE;ROUTE;",
    "ROUTE;listen = \"127.0.0.1:8788\"",
    "ROUTE;tokn = \"hunter2\"",
    "ROUTE;token = \"hunter2\"",
    "ROUTE;token = { file = \"token\" }",
    "ROUTE;api = \"http://example.com\"",
    "ROUTE;api = \"https://:hunter2@example.com\"",
    "ROUTE;poll = true",
    "ROUTE;keep_raw = \"hunter2\"",
    "ROUTE;allow = \"12345\"",
    "ROUTE;allow = [\"1, 2\"]",
    "ROUTE;senders = \"Listed\"",
    "ROUTE;scheme = \"basic\"",
    "ROUTE;settings = \"hunter2\"",
    "ROUTE;instructions = 5",
    "ROUTE;handler = \"mine.wasm\"",
    "ROUTE;handler = { path = \"mine.wasm\" }",
    "ROUTE;handler = { path = \"mine.wasm\", sha256 = \"…\" }",
    "ROUTE;handler = { path = \"mine.wasm\", watch = \"hunter2\" }",
    "ROUTE;handler = { path = \"mine.wasm\", watch = true }",
    "ROUTE;limits = { time = 2 }",
    "ROUTE;limits = { body = \"hunter2\" }",
    "ROUTE;limits = { concurrency = 300 }",
    "ROUTE;limits = { memmory = \"1GiB\" }",
    "ROUTE;[delivery]\npace = 30",
    "ROUTE;[approvals]\nroute = \"phone\"",
    "ROUTE;[approvals]\nroute = \"ci\"\napprovers = [1]",
    "ROUTE;[approvals]\nroute = \"ci\"\ndelay = \"1h\"",
];

const BAD_PROVIDERS: &[&str] = &[
    "about = \"Mine\"",
    "secret = \"hunter2\"",
    "[[signature]]\nscheme = \"hmac_sha256\"",
    "[[signature]]\nscheme = \"token\"\nheaders = \"x-own\"",
    "[[signature]]\nscheme = \"token\"\nheader = \"x-own\"\nvalue = \"{text}\"\nkey = \"hunter2\"",
];

#[test]
fn bad_files_are_reported_with_file_line_and_fix() {
    let site = Site::new("");
    site.write("secret", "hunter2");
    site.write("empty", " \r\n");
    // A file that is wrongly taken for good then fails too, instead of being served.
    let _holder = std::net::TcpListener::bind(site.address()).unwrap();
    let mut transcript = String::new();
    let mut record = |file: &str, text: &str| {
        site.write(file, text.replace("ROUTE;", ROUTE));
        let said = site.run(&["serve", "--listen", &site.address()]).unwrap_err();
        let said = said.replace(site.path("").to_str().unwrap(), "");
        assert!(!said.contains("hunter2"), "{said}");
        let line = said.strip_prefix(&format!("sluice: {file}:")).and_then(|rest| rest.split_once(": "));
        assert!(line.is_some_and(|(line, _)| line.parse::<u32>().is_ok()), "{text:?} gives no line: {said}");
        assert_has(&said, "\n  fix: ");
        transcript += &format!("> {}\n{said}\n", text.replace(['\n', ';'], "\n> "));
    };
    BAD_CONFIGS.iter().for_each(|text| record("sluice.toml", text));
    site.configure(&route("ci", "own", ""));
    BAD_PROVIDERS.iter().for_each(|text| record("providers/own.toml", text));
    insta::assert_snapshot!(transcript);
}

#[test]
fn files_work_however_an_editor_saves_them() {
    fn utf16(text: &str, order: fn(u16) -> [u8; 2]) -> Vec<u8> {
        format!("\u{feff}{text}\n").replace('\n', "\r\n").encode_utf16().flat_map(order).collect()
    }
    let editors: [fn(&str) -> Vec<u8>; 6] = [
        |text| text.trim_end().into(),
        |text| format!("{text}\n").into(),
        |text| format!("{text}\n").replace('\n', "\r\n").into(),
        |text| format!("\u{feff}{text}").into(),
        |text| utf16(text, u16::to_le_bytes),
        |text| utf16(text, u16::to_be_bytes),
    ];
    for save in editors {
        let site = Site::new(&route("ci", "own", "instructions = \"\"\"\nÜber\ncafé\"\"\""));
        site.write("sluice.toml", save(&site.read("sluice.toml")));
        site.write("providers/own.toml", save(PROVIDER));
        site.write("secret", save(SECRET));
        let mut claude = site.session(&[]);
        assert!(claude.server["instructions"].as_str().unwrap().ends_with("Über\ncafé"), "{}", claude.server);
        site.post_raw("/ci", &[("x-own", &signature("hello"))], "hello").id();
        assert_eq!(claude.event().content, "hello");
        assert_has(&site.run(&["init", "own", "--route", "more"]).unwrap(), "\nTwo\nlines.\n");
    }
}

#[test]
fn a_file_in_a_legacy_encoding_is_refused_by_name() {
    let site = Site::new("");
    site.write("sluice.toml", [b"# caf\xe9\n", ROUTE.as_bytes()].concat());
    assert_has(&site.run(&["token", "ci"]).unwrap_err(), "sluice.toml is not UTF-8 text: save it as UTF-8");
}
