//go:build unix

package wasm_test

import (
	"testing"

	"github.com/kin/kin/config"
	"github.com/kin/kin/internal/boundary/contract"
)

func TestContractProcess(t *testing.T) {
	l, _ := loadParts(t, config.Module{Exec: partsProgram(t)})
	contract.Run(t, contract.Process)
	if t.Failed() {
		t.Log(l.logged())
	}
}
