//! `handler.wit` on the host's side.

use super::failure::Stop;
use super::guest::Guest;
use crate::field;
use std::marker::PhantomData;
use wasmtime::Store;
use wasmtime::component::types::ComponentItem;
use wasmtime::component::{
    ComponentExportIndex, ComponentNamedList, ComponentType, Instance, InstancePre, Lift, Lower, TypedFunc,
};
use wasmtime::error::Context;

pub use generated::exports::sluice::channel::handler::{Decision, Event, Outcome, Sender, Target};

mod generated {
    wasmtime::component::bindgen!({ path: "embedded/wit", world: "channel-handler" });
}

/// The generated type would own its body. This one is copied once, straight into the guest.
#[derive(ComponentType, Lower)]
#[component(record)]
pub struct Request<'a> {
    pub method: &'a str,
    pub path: &'a str,
    pub query: &'a [(String, String)],
    pub headers: Vec<(&'a str, &'a str)>,
    pub body: Body<'a>,
    pub extra: Vec<(&'a str, &'a str)>,
}

#[derive(ComponentType, Lower)]
#[component(variant)]
pub enum Body<'a> {
    #[component(name = "text")]
    Text(&'a str),
    #[component(name = "binary")]
    Binary(&'a [u8]),
}

pub struct Exports {
    pub transform_event: Export<Outcome>,
    pub authorize: Export<Decision>,
    pub reply_target: Export<Option<Target>>,
}

impl Exports {
    /// Checks the types too, so that a wrong one is found at load and not by the first request.
    pub fn find(pre: &InstancePre<Guest>, interface: &str) -> wasmtime::Result<Self> {
        Ok(Self {
            transform_event: Export::find(pre, interface, "transform-event")?,
            authorize: Export::find(pre, interface, "authorize")?,
            reply_target: Export::find(pre, interface, "reply-target")?,
        })
    }
}

/// What a function returns, which tells what it takes.
pub trait Returned: 'static {
    type Input<'a>: Lower;
}

impl Returned for Outcome {
    type Input<'a> = Request<'a>;
}

impl Returned for Decision {
    type Input<'a> = &'a Event;
}

impl Returned for Option<Target> {
    type Input<'a> = &'a Event;
}

/// A function from some input and the settings to a `T` or an error.
pub struct Export<T> {
    name: &'static str,
    index: ComponentExportIndex,
    returns: PhantomData<fn() -> T>,
}

impl<T: Returned> Export<T>
where
    (Result<T, String>,): ComponentNamedList + Lift,
{
    fn find(pre: &InstancePre<Guest>, interface: &str, name: &'static str) -> wasmtime::Result<Self> {
        let interface = pre.component().get_export_index(None, interface);
        let Some((ComponentItem::ComponentFunc(function), index)) =
            pre.component().get_export(interface.as_ref(), name)
        else {
            wasmtime::bail!("it has no function `{name}`");
        };
        let checked = function.typecheck::<(T::Input<'_>, &str), (Result<T, String>,)>(&pre.instance_type());
        checked.map_err(|error| error.context(format!("`{name}` has another type")))?;
        Ok(Self { name, index, returns: PhantomData })
    }

    pub fn call(
        &self,
        store: &mut Store<Guest>,
        instance: Instance,
        input: T::Input<'_>,
        settings: &str,
    ) -> wasmtime::Result<T> {
        let function = instance.get_func(&mut *store, self.index).context("the instance is another handler's")?;
        // SAFETY: an index finds a function only in the component that it came from, and `find`
        // has checked that function against these very types.
        #[allow(unsafe_code)]
        let function = unsafe { TypedFunc::<_, (Result<T, String>,)>::new_unchecked(function) };
        let (returned,) = function.call(store, (input, settings))?;
        Ok(returned.map_err(|error| Stop::Returned(self.name, error))?)
    }
}

/// The answers that an event's notes give in place of `authorize` and `reply-target`, if they do.
pub fn settled(event: &mut Event) -> Result<Option<(Decision, Option<Target>)>, Stop> {
    let decision = match field(&event.extra, "sluice.decision") {
        None => return Ok(None),
        Some("allow") => Decision::Allow,
        Some("if-listed") => Decision::IfListed,
        Some(other) => {
            let unknown = || {
                Stop::Returned(
                    "transform-event",
                    "sluice.decision is not `allow`, `if-listed` or `deny: REASON`".into(),
                )
            };
            Decision::Deny(other.strip_prefix("deny: ").ok_or_else(unknown)?.into())
        }
    };
    let kind = field(&event.extra, "sluice.target").map(String::from);
    let params =
        event.extra.drain(..).filter_map(|(name, value)| Some((name.strip_prefix("sluice.target.")?.into(), value)));
    Ok(Some((decision, kind.map(|kind| Target { kind, params: params.collect() }))))
}
