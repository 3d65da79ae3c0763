//! Black-box tests of the real binary, in one test binary to keep the build short.

mod delivery;
mod gateway;
mod manual;
mod no_config;
mod operator;
mod protocol;
mod sandbox;
mod support;
mod two_way;
