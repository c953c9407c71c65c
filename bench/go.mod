module github.com/kin/kin/bench

go 1.26.0

require github.com/kin/kin v0.0.0

replace github.com/kin/kin => ../
