//! Write a sluice handler in Rust: implement [`Handler`], then name it in [`export!`].
//!
//! ```
//! use sluice_guest::{Event, Handler, NoSettings, Outcome, Request, Result, Target, testing};
//!
//! struct Deploys;
//!
//! impl Handler for Deploys {
//!     type Settings = NoSettings;
//!
//!     fn transform(request: Request, _: &NoSettings) -> Result<Outcome> {
//!         let body = request.json()?;
//!         if !body.at("/status").is("failed") {
//!             return Ok(Outcome::ignored("the deploy did not fail"));
//!         }
//!         let service = body.at("/service").text().ok_or("no service")?;
//!         let event = Event::new(format!("Deploy of {service} failed"))
//!             .meta("service", service)
//!             .reply_to(Target::new("http"));
//!         Ok(event.into())
//!     }
//! }
//!
//! sluice_guest::export!(Deploys);
//!
//! // A handler is plain Rust, so its tests need no wasm toolchain.
//! let request = Request::post(r#"{"status": "failed", "service": "api"}"#);
//! let report = testing::run::<Deploys>(request, "{}").unwrap();
//! assert_eq!(report.delivered()[0].event.content, "Deploy of api failed");
//! ```

mod event;
mod handler;
pub mod json;
mod request;
pub mod testing;

/// The generated bindings of `wit/handler.wit`.
#[doc(hidden)]
pub mod bindings {
    wit_bindgen::generate!({
        path: "wit",
        world: "channel-handler",
        pub_export_macro: true,
        export_macro_name: "export_bindings",
        additional_derives: [PartialEq, Eq],
    });
}

pub use bindings::exports::sluice::channel::handler::{
    Body, Decision, Event, Fields, Outcome, Request, Sender, Target,
};
pub use event::Text;
#[doc(hidden)]
pub use handler::Exported;
pub use handler::{Error, Handler, NoSettings, Result};
pub use json::{Document, Json};

/// Makes a [`Handler`] the component's export. It expands to nothing outside WebAssembly, so the
/// same crate builds for native tests.
#[macro_export]
macro_rules! export {
    ($handler:ty) => {
        // Named on every target, so that a private handler is not dead code in a native build.
        const _: $crate::Exported<$handler> = $crate::Exported::NEW;

        #[cfg(target_family = "wasm")]
        const _: () = {
            type Component = $crate::Exported<$handler>;
    $crate::bindings::export_bindings!(Component with_types_in $crate::bindings);
        };
    };
}

fn field<'a>(fields: &'a Fields, name: &str) -> Option<&'a str> {
    let (_, value) = fields.iter().find(|(key, _)| key == name)?;
    Some(value)
}
