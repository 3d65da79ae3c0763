use sluice_guest::Document;

#[test]
fn pointers_follow_rfc_6901() {
    let json = Document::parse(r#" {"a/b":{"m~n":[10,20]},"":{"":1},"\u0061":2,"d":1,"d":3} "#).unwrap();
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
        let json = Document::parse(raw).unwrap();
        assert_eq!(json.root().text().as_deref(), text, "{raw}");
        assert_eq!(json.root().exists(), raw != "null");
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
        "[[1] [2]]",
        "1,2",
        "[,]",
        "{\"a\":[1] x}",
        "{\"a\":\"b\" \"c\"}",
        "\"open",
        "01",
        "1.",
        "-",
        "nul",
        "[INFO] started",
        "{\"a\":tru}",
    ] {
        assert!(Document::parse(text).is_err(), "{text}");
    }
}

#[test]
fn deep_nesting_is_read_to_the_bottom() {
    let text = "{\"a\":[".repeat(50_000) + "7" + &"]}".repeat(50_000);
    let json = Document::parse(&text).unwrap();
    assert!(json.at(&"/a/0".repeat(50_000)).is("7"));
}

#[test]
fn a_key_is_found_only_in_its_own_object_and_only_as_a_key() {
    let inner = r#"{"a":1,"in":{"a":2,"b":2},"x":"b","y":"\"b\":3","c" : 4,"a":5,"list":["b",{"b":6}],"":7}"#;
    for text in [format!("{{\"o\":{inner}}}"), format!("{{\"\\u006f\":{inner}}}")] {
        let json = Document::parse(&text).unwrap();
        let keys = ["a", "b", "c", "", ":", "x\":\"b\",\"y", &"a".repeat(70)];
        assert_eq!(keys.map(|key| json.at("/o").get(key).raw()), ["5", "", "4", "7", "", "", ""]);
    }
}

#[test]
fn a_key_of_any_length_differs_from_one_with_any_byte_changed() {
    for length in 1..70 {
        let key = "k".repeat(length);
        let text = format!(r#"{{"{key}":1,"in":{{"{key}":2}}}}"#);
        let json = Document::parse(&text).unwrap();
        let values = |key: &str| [json.root().get(key).raw(), json.at("/in").get(key).raw()];
        assert_eq!(values(&key), ["1", "2"], "{length}");
        for at in 0..length {
            assert_eq!(values(&format!("{}x{}", &key[..at], &key[at + 1..])), ["", ""], "{at} of {length}");
        }
    }
}

#[test]
fn a_malformed_nested_container_lists_nothing_and_spoils_nothing() {
    let json = Document::parse(r#"{"bad":{oops Y_y,"a" 1,"b":,"c":3},"good":1}"#).unwrap();
    assert_eq!(json.at("/bad").entries().len(), 0);
    assert_eq!(["/bad/oops", "/bad/a", "/bad/b", "/good"].map(|at| json.at(at).raw()), ["", "", "", "1"]);
}

#[test]
fn the_number_of_containers_is_limited() {
    let nested = |depth: usize| "[".repeat(depth) + &"]".repeat(depth);
    assert!(Document::parse(&nested(4_194_304)).unwrap().at("/0").is_array());
    let refusal = Document::parse(&nested(4_194_305)).err().unwrap();
    assert!(refusal.to_string().contains("over 4194304 objects and arrays"));
}

#[test]
fn the_members_that_are_listed_are_limited() {
    let text = format!("[{}1,2]", "0,".repeat(524_287));
    let json = Document::parse(&text).unwrap();
    assert_eq!(json.root().items().len(), 524_288);
    assert_eq!(["/0", "/524287", "/524288"].map(|at| json.at(at).raw()), ["0", "1", ""]);
}
