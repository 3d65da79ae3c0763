mod alerts;
mod case;
mod chat;
mod corpus;
mod generic;
mod github;
mod gitlab;
mod scale;
