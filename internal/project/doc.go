// Package project knows the conventions of the usual ecosystems: Go, JavaScript, Python and Rust.
//
// [Detect] finds the projects in a repository's files, and the commands that install and test them
// in a checkout that holds nothing else. [Config] words those as a new campaign's configuration.
// The package runs none of a project's code.
package project
