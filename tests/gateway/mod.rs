mod answers;
mod corpus;
mod floods;
mod providers;
mod signatures;
