package config

// An Action is what a step of a [Plan] does.
type Action string

const (
	Add     Action = "add"     // create an object or load a module
	Replace Action = "replace" // build a successor, switch to it and retire the original
	Remove  Action = "remove"  // retire an object or unload a module
	Update  Action = "update"  // change a live property, a link or a list in place
	Keep    Action = "keep"    // change nothing
)
