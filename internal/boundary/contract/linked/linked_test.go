package linked

import (
	"testing"

	"github.com/kin/kin/internal/boundary/contract"
	_ "github.com/kin/kin/internal/boundary/contract/parts"
)

func TestContractLinkedIn(t *testing.T) { contract.Run(t, contract.Linked) }
