//! The `[approvals]` table, checked against its route.

use super::{Document, RouteConfig, choose, file};
use crate::provider::Target;
use anyhow::Result;
use std::sync::Arc;
use std::time::Duration;
use toml::Spanned;

#[derive(Debug)]
pub struct Approvals {
    pub route: Arc<str>,
    /// Empty where the route has no sender ids: whoever holds its secret approves.
    pub approvers: Vec<String>,
    /// None on a route with no platform API: prompts appear on its `/events`.
    pub target: Option<Target>,
    pub delay: Duration,
    pub expires: Duration,
}

impl Approvals {
    pub(super) fn check(doc: Document, routes: &[Arc<RouteConfig>], raw: Spanned<file::Approvals>) -> Result<Self> {
        let place = doc.at(&raw);
        let raw = raw.into_inner();
        let (name, at_route) = (raw.route.get_ref(), doc.at(&raw.route));
        let Some(route) = routes.iter().find(|route| *route.name == **name) else {
            return Err(at_route
                .fault(format!("there is no route `{name}`"), choose(name, routes.iter().map(|route| &*route.name))));
        };
        let provider = &route.provider;
        let kinds: Vec<_> = provider.targets.iter().filter(|(_, kind)| kind.prompt.is_some()).collect();

        let target = match (&provider.api, raw.target) {
            (None, _) if !provider.sender.is_empty() && provider.verdict.is_empty() => {
                let problem = format!("provider `{}` has no place for a sender's answer", route.provider_name);
                return Err(at_route.fault(problem, "name a chat route, or a generic one"));
            }
            (None, None) => None,
            (None, Some(target)) => {
                return Err(doc.at(&target).fault("this route's prompts appear on its /events", "remove `target`"));
            }
            (Some(_), _) if kinds.is_empty() => {
                let problem =
                    format!("provider `{}` has only public threads, where no prompt may go", route.provider_name);
                return Err(at_route.fault(problem, "name a chat route, or one with no platform API"));
            }
            (Some(_), _) if route.token.is_none() => {
                return Err(at_route.fault(format!("route `{name}` cannot send prompts"), "give it a `token`"));
            }
            (Some(_), given) => {
                let example: String = kinds[0].1.bound.keys().map(|key| format!(", {key} = \"…\"")).collect();
                let fix = format!("write target = {{ kind = \"{}\"{example} }}", kinds[0].0);
                let given = given.ok_or_else(|| place.fault("prompts have nowhere to go", &fix))?;
                let place = doc.at(&given);
                let mut params = given.into_inner();
                let named = params.remove("kind").map(|kind| kind.0).unwrap_or_default();
                let (_, kind) = kinds
                    .iter()
                    .find(|(name, _)| **name == named)
                    .ok_or_else(|| place.fault("prompts cannot go to this kind of target", &fix))?;
                if let Some(key) = params.keys().find(|key| !kind.takes(key)) {
                    return Err(place.fault(format!("unknown key `{key}`"), &fix));
                }
                let params = params.into_iter().map(|(key, value)| (key, value.0)).collect();
                kind.check_params(&params).map_err(|error| place.fault(error, &fix))?;
                Some(Target { kind: named, params })
            }
        };
        if raw.approvers.is_empty() && (target.is_some() || !provider.sender.is_empty()) {
            return Err(
                place.fault("no one may approve", "add approvers = [\"ID\"], or run `sluice pair CODE --approver`")
            );
        }
        if !raw.approvers.is_empty() && provider.sender.is_empty() {
            let problem = format!("route `{name}` has no sender ids, so whoever holds its secret approves");
            return Err(place.fault(problem, "remove `approvers`"));
        }
        let delay = raw.delay.map_or(Duration::ZERO, |span| span.0);
        let expires = raw.expires.map_or(Duration::from_secs(600), |span| span.0);
        if delay >= expires {
            return Err(place.fault("prompts would expire before they are sent", "make `delay` shorter than `expires`"));
        }
        let approvers = raw.approvers.into_iter().map(|id| id.0).collect();
        Ok(Self { route: route.name.clone(), approvers, target, delay, expires })
    }
}
