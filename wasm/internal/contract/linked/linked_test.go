package linked

import (
	"testing"

	"github.com/kin/kin/wasm/internal/contract"
	_ "github.com/kin/kin/wasm/internal/contract/parts"
)

func TestContractLinkedIn(t *testing.T) { contract.Run(t) }
