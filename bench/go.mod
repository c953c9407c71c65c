module github.com/kin/kin/bench

go 1.26.0

require github.com/kin/kin v0.0.0

require (
	github.com/blacktop/go-dwarf v1.1.0 // indirect
	github.com/blacktop/go-macho v1.1.298 // indirect
	github.com/go-json-experiment/json v1.27.2 // indirect
)

replace github.com/kin/kin => ../
