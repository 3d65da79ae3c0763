use sluice_guest::Json;

#[test]
fn pointers_follow_rfc_6901() {
    let json = Json::parse(r#" {"a/b":{"m~n":[10,20]},"":{"":1},"\u0061":2,"d":1,"d":3} "#).unwrap();
    for (pointer, raw) in [
        ("/a~1b/m~0n/1", "20"),
        ("//", "1"),
        ("/a", "2"),
        ("/d", "3"),
        ("/a~1b/m~0n/01", ""),
        ("/a~1b/m~0n/+1", ""),
        ("/a~1b/m~0n/2", ""),
        ("/a/deeper/still", ""),
        ("a", ""),
    ] {
        assert_eq!(json.at(pointer).raw(), raw, "{pointer}");
    }
    assert!(json.at("").is_object());
}

#[test]
fn scalars_read_as_text() {
    for (raw, text) in [
        ("9223372036854775807123", Some("9223372036854775807123")),
        ("-1.50e+3", Some("-1.50e+3")),
        ("false", Some("false")),
        (r#""a\"\\\/\n\u00e9\ud83d\ude00""#, Some("a\"\\/\né😀")),
        (r#""cut \ud83d""#, Some("cut \u{fffd}")),
        (r#""\ude00\ud83d\u0041""#, Some("\u{fffd}\u{fffd}A")),
        ("null", None),
        ("[1]", None),
        ("{}", None),
    ] {
        let json = Json::parse(raw).unwrap();
        assert_eq!(json.text().as_deref(), text, "{raw}");
        assert_eq!(json.exists(), raw != "null");
    }
}

#[test]
fn text_that_is_not_json_is_refused() {
    for text in [
        "",
        " ",
        "hello",
        "a=1&b=2",
        "{a:1}",
        "[1,]",
        "{\"a\":1,}",
        "{\"a\"}",
        "[1 2]",
        "{} {}",
        "[}",
        "\"open",
        "01",
        "1.",
        "-",
        "nul",
        "[INFO] started",
        "{\"a\":tru}",
    ] {
        assert!(Json::parse(text).is_err(), "{text}");
    }
}

#[test]
fn deep_nesting_is_opaque_below_the_limit() {
    let text = "[".repeat(100_000) + &"]".repeat(100_000);
    let json = Json::parse(&text).unwrap();
    assert!(json.at(&"/0".repeat(64)).is_array());
    assert!(!json.at(&"/0".repeat(99_999)).exists());
}

#[test]
fn a_malformed_nested_container_has_no_members() {
    let json = Json::parse(r#"{"bad":{oops},"good":1}"#).unwrap();
    assert_eq!(json.at("/bad").entries().len(), 0);
    assert!(json.at("/good").is("1"));
}
