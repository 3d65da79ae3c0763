module handler

go 1.25

require go.bytecodealliance.org/pkg v0.0.0

// `make` copies the runtime that belongs to its version of wit-bindgen.
replace go.bytecodealliance.org/pkg => ./build/pkg
