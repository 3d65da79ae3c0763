use serde::Deserialize;
use sluice_guest::testing::{Report, run};
use sluice_guest::{Decision, Event, Handler, Outcome, Request, Result, Target};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    muted: Vec<String>,
}

struct Chat;

impl Handler for Chat {
    type Settings = Settings;

    fn transform(request: Request, _: &Settings) -> Result<Outcome> {
        let body = request.json()?;
        let event = Event::new(body.at("/text").str())
            .meta("room", body.at("/room"))
            .meta("absent", body.at("/absent"))
            .sender(body.at("/from"), request.header("X-Name"))
            .reply_to(Target::new("http").param("conversation", body.at("/room")));
        Ok(event.into())
    }

    fn authorize(event: &Event, settings: &Settings) -> Result<Decision> {
        let room = event.get_meta("room").unwrap_or_default();
        Ok(match settings.muted.iter().any(|muted| muted == room) {
            true => Decision::Deny(format!("{room} is muted")),
            false => Decision::Allow,
        })
    }
}

sluice_guest::export!(Chat);

fn hello() -> Request {
    Request::post("\u{feff}{\"text\":\"hello\",\"room\":\"ops\",\"from\":7}").with_header("x-name", "operator")
}

#[test]
fn builders_skip_what_is_absent_and_carry_the_target() {
    assert_eq!(
        run::<Chat>(hello(), "{}").unwrap().to_string(),
        "<channel room=\"ops\">\nhello\n</channel>\nsender: 7 (operator)\nreply: http conversation=ops\n"
    );
}

#[test]
fn a_denied_event_is_not_delivered() {
    let report = run::<Chat>(hello(), r#"{"muted":["ops"]}"#).unwrap();
    assert!(report.delivered().is_empty());
    assert_eq!(report.to_string(), "denied: ops is muted\n");
}

#[test]
fn errors_in_settings_name_the_key() {
    assert_eq!(
        run::<Chat>(hello(), r#"{"mutd":[]}"#).unwrap_err(),
        "settings.mutd: unknown field `mutd`, expected `muted`"
    );
    assert_eq!(
        run::<Chat>(hello(), r#"{"muted":[1]}"#).unwrap_err(),
        "settings.muted[0]: invalid type: integer `1`, expected a string"
    );
}

#[test]
fn only_whole_ids_are_listed() {
    let request = hello().with_extra("sluice.listed", "12,345");
    assert!(request.is_listed("12") && request.is_listed("345"));
    assert!(!request.is_listed("34") && !request.is_listed("12,345"));
    assert!(!hello().is_listed(""));
}

#[test]
fn one_call_leaves_both_answers_in_the_notes() {
    struct Brief;

    impl Handler for Brief {
        type Settings = Settings;
        const ONE_CALL: bool = true;

        fn transform(request: Request, settings: &Settings) -> Result<Outcome> {
            Chat::transform(request, settings)
        }

        fn authorize(event: &Event, settings: &Settings) -> Result<Decision> {
            Chat::authorize(event, settings)
        }

        fn reply_target(event: &Event, _: &Settings) -> Result<Option<Target>> {
            let named = event.target().ok_or("no target")?;
            Ok(Some(Target::new(if named.kind == "http" { "issue" } else { "asked twice" }).param("number", "7")))
        }
    }

    let notes = |settings| {
        let Report::Events(events) = run::<Brief>(hello(), settings).unwrap() else { panic!("it was ignored") };
        events[0].event.extra.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>()
    };
    assert_eq!(notes("{}"), ["sluice.target=issue", "sluice.target.number=7", "sluice.decision=allow"]);
    assert_eq!(notes(r#"{"muted":["ops"]}"#), ["sluice.decision=deny: ops is muted"]);
    assert!(run::<Brief>(hello(), "{}").unwrap().to_string().ends_with("reply: issue number=7\n"));
}
