//! Black-box tests of the real binary, in one test binary to keep the build short.

mod sandbox;
mod support;
