mod handler;
mod json;
