// Package linearizability records what concurrent callers of Vars, links and
// weak references see, and has porcupine check that some sequential order
// explains it.
package linearizability
