mod handler;
mod json;
mod json_properties;
