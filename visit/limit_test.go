package visit_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/kin/kin/visit"
)

func TestTextValuesAreBounded(t *testing.T) {
	var list []int
	items := strings.Repeat("0,", visit.MaxTextValues-1) + "0"
	if err := visit.Value(visit.Text(items), &list); err != nil || len(list) != visit.MaxTextValues {
		t.Errorf("at the limit: %d items, %v", len(list), err)
	}
	if err := visit.Value(visit.Text(items+",0"), &list); !errors.Is(err, visit.ErrTooMany) {
		t.Errorf("a list: %v", err)
	}
	var table map[string]map[string]int
	if err := visit.Value(visit.Text(strings.Repeat("a.b=1,", visit.MaxTextValues/2+1)), &table); !errors.Is(err, visit.ErrTooMany) {
		t.Errorf("a map: %v", err)
	}
}
