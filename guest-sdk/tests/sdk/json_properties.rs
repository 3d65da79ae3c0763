//! Seeded comparisons with serde_json, on text made to put escapes and brackets on block edges.

use fastrand::Rng;
use serde_json::{Value, json};
use sluice_guest::{Document, Json};

const PIECES: [&str; 14] = ["\"", "\\", "\\\\\\", "{", "}", "[", "]", ",", ":", "\n", "é", "😀", "~/", "plain words"];

fn string(rng: &mut Rng) -> String {
    let length = if rng.u8(..8) == 0 { 60 } else { 6 };
    (0..rng.usize(..length)).map(|_| PIECES[rng.usize(..PIECES.len())]).collect()
}

/// Keys with no escape are searched for by another way. These share lengths and letters.
fn plain_key(rng: &mut Rng) -> String {
    let length = if rng.u8(..8) == 0 { rng.usize(55..70) } else { rng.usize(..4) };
    (0..length).map(|_| rng.choice(['a', 'b', ':', '{', '/']).unwrap()).collect()
}

fn value(rng: &mut Rng, key: fn(&mut Rng) -> String, depth: u8) -> Value {
    match rng.u8(..if depth == 0 { 5 } else { 11 }) {
        0 => json!(rng.choice([None, Some(true), Some(false)])),
        1 => json!(rng.i64(..)),
        2 => json!(rng.choice([0.0, -0.25, 1e100, 1.5e-9])),
        3 | 4 => json!(string(rng)),
        5..8 => (0..rng.u8(..5)).map(|_| value(rng, key, depth - 1)).collect(),
        _ => {
            let members = if depth == 1 && rng.u8(..8) == 0 { 50 } else { 5 };
            (0..rng.u8(..members)).map(|_| (key(rng), value(rng, key, depth - 1))).collect()
        }
    }
}

fn document(rng: &mut Rng) -> (Value, String) {
    let (key, depth) = (if rng.bool() { string } else { plain_key }, rng.u8(1..5));
    let value = value(rng, key, depth);
    let text = if rng.bool() { format!("{value}") } else { format!("{value:#}") };
    (value, text)
}

fn assert_same(json: Json, expected: &Value) {
    match expected {
        Value::Object(members) => {
            assert_eq!(json.entries().len(), members.len(), "{json:?}");
            for (key, member) in members {
                let pointer = format!("/{}", key.replace('~', "~0").replace('/', "~1"));
                assert_same(json.at(&pointer), member);
            }
            for key in ["", "a", "b", ":", "ab", "a:"].into_iter().filter(|key| !members.contains_key(*key)) {
                assert_eq!(json.get(key).raw(), "", "{key} in {json:?}");
            }
        }
        Value::Array(items) => {
            assert_eq!(json.items().len(), items.len(), "{json:?}");
            json.items().zip(items).for_each(|(item, expected)| assert_same(item, expected));
        }
        Value::String(text) => assert_eq!(json.str(), *text),
        scalar => assert_eq!(json.raw(), scalar.to_string()),
    }
}

#[test]
fn every_value_reads_as_serde_json_wrote_it() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..3000 {
        let (value, text) = document(&mut rng);
        assert_same(Document::parse(&text).unwrap().root(), &value);
    }
}

#[test]
fn every_truncation_is_an_error() {
    let mut rng = Rng::with_seed(2);
    for _ in 0..100 {
        let text = format!("[{}]", document(&mut rng).1);
        for (cut, _) in text.char_indices() {
            assert!(Document::parse(&text[..cut]).is_err(), "{}", &text[..cut]);
        }
    }
}

#[test]
fn damage_never_panics_and_never_refuses_what_serde_json_accepts() {
    fn walk(json: Json) {
        json.text();
        json.at("/a").text();
        json.items().chain(json.entries().map(|entry| entry.1)).for_each(walk);
    }
    let mut rng = Rng::with_seed(3);
    for _ in 0..10_000 {
        let mut text = document(&mut rng).1;
        let start = text.floor_char_boundary(rng.usize(..text.len()));
        let end = text.ceil_char_boundary(start + rng.usize(..3));
        text.replace_range(start..end, PIECES[rng.usize(..PIECES.len())]);
        match Document::parse(&text) {
            Ok(json) => walk(json.root()),
            Err(_) => assert!(serde_json::from_str::<Value>(&text).is_err(), "{text}"),
        }
    }
}
