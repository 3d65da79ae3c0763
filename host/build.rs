//! `include_dir!` does not tell cargo what it embeds.

fn main() {
    for folder in ["embedded", "handlers", "providers", "templates"] {
        println!("cargo::rerun-if-changed={folder}");
    }
}
