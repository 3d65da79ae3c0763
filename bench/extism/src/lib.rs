//! The bundled GitHub handler as an Extism plug-in, so that both hosts run the same transform.

use extism_pdk::{FnResult, plugin_fn};
use sluice_guest::{Request, testing};

#[plugin_fn]
pub fn transform(body: String) -> FnResult<String> {
    let report = testing::run::<github::GitHub>(Request::post(body), "{}").map_err(extism_pdk::Error::msg)?;
    Ok(report.delivered()[0].event.content.clone())
}
