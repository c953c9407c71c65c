package version

import "testing"

func TestValid(t *testing.T) {
	for s, want := range map[string]bool{
		"1": true, "v1.2.3": true, "1.2.0-rc.1+abc": true,
		"": false, "1.2.3.4": false, "1..2": false, "one": false, "99999999999": false,
	} {
		if Valid(s) != want {
			t.Errorf("Valid(%q) is not %v", s, want)
		}
	}
}

func TestSatisfies(t *testing.T) {
	for _, c := range []struct {
		have, least string
		want        bool
	}{
		{"1.10", "1.9.5", true},
		{"v1.2.0+build", "1.2", true},
		{"1.2.0", "1.2.0-rc1", true},
		{"1.2.0-rc1", "1.2.0", false},
		{"1.1", "1.2", false},
		{"2.0", "1.2", false},
		{"2.0", "", true},
		{"(devel)", "3", true},
		{"(devel)", "three", false},
	} {
		if Satisfies(c.have, c.least) != c.want {
			t.Errorf("Satisfies(%q, %q) is not %v", c.have, c.least, c.want)
		}
	}
}
