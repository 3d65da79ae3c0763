//! A TOML file whose faults are reported by file and line, with the fix.

use anyhow::{Error, Result, anyhow};
use serde::de::DeserializeOwned;
use std::fmt::{self, Display};
use toml::Spanned;

#[derive(Clone, Copy)]
pub struct Document<'a> {
    pub file: &'a str,
    pub text: &'a str,
}

/// `FILE:LINE`. The line itself is never shown, since a mistaken one may hold a secret.
#[derive(Clone, Debug, Default)]
pub struct Place(Option<String>);

impl Place {
    pub fn fault(&self, problem: impl Display, fix: impl Display) -> Error {
        anyhow!("{self}{problem:#}\n  fix: {fix}")
    }
}

impl Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|place| write!(f, "{place}: "))
    }
}

impl Document<'_> {
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        toml::from_str(self.text).map_err(|error| {
            let place = self.at_byte(error.span().map_or(0, |span| span.start));
            let message = error.message().trim().replace(" field `", " key `").replace(" variant `", " value `");
            let mut quoted = message.split('`').skip(1).step_by(2);
            if let (true, Some(unknown)) = (message.starts_with("unknown "), quoted.next()) {
                let problem = message.split(", expected").next().unwrap_or(&message);
                return place.fault(problem, choose(unknown, quoted));
            }
            match message.split_once(": ") {
                Some((problem, fix)) if !problem.starts_with("invalid ") => place.fault(problem, fix),
                _ if message.starts_with("missing ") => place.fault(message, "add it to this table"),
                _ => place.fault(message, "correct this line; text goes in double quotes, and a key stands once"),
            }
        })
    }

    pub fn at<T>(&self, value: &Spanned<T>) -> Place {
        self.at_byte(value.span().start)
    }

    fn at_byte(&self, offset: usize) -> Place {
        let line = 1 + self.text.bytes().take(offset).filter(|&byte| byte == b'\n').count();
        Place(Some(format!("{}:{line}", self.file)))
    }
}

/// The fix for a name that is not among `known`.
pub fn choose<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<_> = known.into_iter().collect();
    let likeness = |name: &str| strsim::jaro_winkler(&given.to_lowercase(), name);
    match known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        Some(near) if likeness(near) > 0.88 => format!("did you mean `{near}`?"),
        Some(_) => format!("use one of: {}", known.join(", ")),
        None => "there is none to choose from".into(),
    }
}
