//! Components that no Rust compiler would emit.

use crate::support::repository;
use wit_component::{ComponentEncoder, StringEncoding, embed_component_metadata};
use wit_parser::Resolve;

/// A handler that ignores every request, and gives `reason`.
pub struct Ignorer<'a> {
    pub reason: &'a str,
    /// More fields of its core module.
    pub fields: &'a str,
    /// Instructions that it runs first, unless the body is two bytes long, as `ok` is.
    pub mischief: &'a str,
    pub wit_version: &'a str,
}

pub const PLAIN: Ignorer = Ignorer { reason: "plain", fields: "", mischief: "", wit_version: "0.1.0" };

impl Ignorer<'_> {
    /// Its result stands at address 16: `ok`, `ignored`, and the reason's address and length.
    pub fn core_module(&self) -> Vec<u8> {
        let Self { reason, fields, mischief, wit_version } = self;
        let (interface, length) = (format!("sluice:channel/handler@{wit_version}"), reason.len());
        let source = format!(
            r#"(module
                (memory (export "memory") 1)
                (data (i32.const 16) "\00\00\00\00" "\01\00\00\00" "\20\00\00\00" "\{length:02x}\00\00\00" "{reason}")
                {fields}
                ;; It never reads its arguments, so they may all share one place.
                (func (export "cabi_realloc") (param i32 i32 i32 i32) (result i32) (i32.const 1024))
                (func (export "{interface}#transform-event")
                    (param i32 i32 i32 i32 i32 i32 i32 i32 i32 i32) (param $body_length i32) (param i32 i32 i32 i32)
                    (result i32)
                    (if (i32.ne (local.get $body_length) (i32.const 2)) (then {mischief}))
                    (i32.const 16))
                (func (export "{interface}#authorize") (param i32) (result i32) unreachable)
                (func (export "{interface}#reply-target") (param i32) (result i32) unreachable))"#
        );
        wat::parse_str(source).unwrap()
    }

    pub fn component(&self) -> Vec<u8> {
        self.component_for(str::to_owned)
    }

    /// Built against an edited handler.wit.
    pub fn component_for(&self, edit: impl Fn(&str) -> String) -> Vec<u8> {
        let wit = std::fs::read_to_string(repository().join("wit/handler.wit")).unwrap();
        let mut resolve = Resolve::new();
        let package = resolve.push_str("handler.wit", &edit(&wit.replace("0.1.0", self.wit_version))).unwrap();
        let world = resolve.select_world(&[package], None).unwrap();
        let mut module = self.core_module();
        embed_component_metadata(&mut module, &resolve, world, StringEncoding::UTF8).unwrap();
        ComponentEncoder::default().module(&module).unwrap().validate(true).encode().unwrap()
    }
}

/// Each level instantiates the one below twice, and the compiler follows every instantiation.
pub fn compile_bomb() -> Vec<u8> {
    const LEVELS: usize = 60;
    let level = |below| {
        format!("(component $c{} (instance (instantiate $c{below})) (instance (instantiate $c{below})))", below + 1)
    };
    let levels: String = (0..LEVELS).map(level).collect();
    let export =
        format!(r#"(instance $top (instantiate $c{LEVELS})) (export "sluice:channel/handler@0.1.0" (instance $top))"#);
    wat::parse_str(format!("(component (component $c0) {levels} {export})")).unwrap()
}
