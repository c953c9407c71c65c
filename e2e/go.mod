module github.com/kin/kin/e2e

go 1.26.0

require github.com/kin/kin v0.0.0

require github.com/go-json-experiment/json v1.27.2 // indirect

replace github.com/kin/kin => ../
