package limits

import (
	"os"
	"strings"
	"testing"
)

const objects = "kin: 1\nobjects:\n"

func boxWith(properties string) string { return objects + "  a: {type: box, " + properties + "}\n" }

func jsonBoxWith(properties string) string {
	return `{"kin": 1, "objects": {"a": {"type": "box", ` + properties + "}}}"
}

func nest(n int) string { return rep("[", n) + rep("]", n) }

func TestDocuments(t *testing.T) {
	aliases := func(levels int) string {
		return "kin: 1\nx-0: &a0 [x, x]\n" + numbered("x-%[2]d: &a%[2]d [*a%[1]d, *a%[1]d]\n", levels)
	}
	owned := func(levels int) string {
		return boxWith(rep("parts: [{id: "+rep("n", 90)+", ", levels) + "text: x" + rep("}]", levels))
	}
	for _, c := range []struct {
		name, want string
		text       func() string
	}{
		{"size.yaml", accepted, func() string { return boxWith("text: " + rep("x", 32*MiB-100)) }},
		{"size.json", accepted, func() string { return jsonBoxWith(`"text": "` + rep("x", 32*MiB-100) + `"`) }},
		{"values.yaml", accepted, func() string { return boxWith("numbers: [" + rep("0,", 1_500_000) + "0]") }},
		{"values-block.yaml", accepted, func() string { return objects + " a:\n  type: box\n  numbers:\n" + rep("  - 0\n", 4_000_000) }},
		{"values-breaks-over.yaml", "values", func() string { return "x-a:\n" + rep("-\u0085", 10_000_000) }},
		{"pairs-over.yaml", "values", func() string { return boxWith("any: [" + rep("a: ,", 4_000_000) + "]") }},
		{"tags-over.yaml", "%TAG", func() string { return numbered("%%TAG !t%[1]d! t\n", 1_000_000) + "---" }},
		{"values.json", accepted, func() string { return jsonBoxWith(`"numbers": [` + rep("0,", 4_000_000) + "0]") }},
		{"values-over.yaml", "values", func() string { return boxWith("numbers: [" + rep("0,", 16*MiB-100) + "0]") }},
		{"values-over.json", "values", func() string { return jsonBoxWith(`"numbers": [` + rep("0,", 16*MiB-100) + "0]") }},
		{"mappings-over.json", "mappings", func() string {
			return jsonBoxWith(`"any": [` + rep(rep(`{"":`, 100)+"0"+rep("}", 100)+",", 40_000) + "]")
		}},
		{"keys.yaml", accepted, func() string { return boxWith("table: {" + numbered("k%[1]d: 1, ", 300_000) + "}") }},
		{"depth.yaml", accepted, func() string { return boxWith("any: " + nest(197)) }},
		{"depth-over.yaml", "nested", func() string { return boxWith("any: " + nest(4_000_000)) }},
		{"depth-over.json", "nested", func() string { return jsonBoxWith(`"any": ` + nest(10*MiB)) }},
		{"aliases.yaml", accepted, func() string { return aliases(18) }},
		{"aliases-over.yaml", "aliases", func() string { return aliases(100) }},
		{"name.yaml", accepted, func() string { return objects + "  " + rep("n", 200) + ": {type: box}" }},
		{"name-over.json", "200 bytes", func() string { return `{"kin": 1, "objects": {"` + rep("n", 30*MiB) + `": {"type": "box"}}}` }},
		{"path.yaml", accepted, func() string { return owned(10) }},
		{"path-over.yaml", "longer than", func() string { return owned(90) }},
		{"link-over.yaml", "next", func() string { return boxWith("next: " + rep("a/", 10*MiB)) }},
		{"objects.yaml", accepted, func() string { return objects + numbered("  o%[1]d: {type: box}\n", 1_000_000) }},
		{"objects-over.yaml", "1000000 objects", func() string { return objects + numbered("  o%[1]d: {type: box}\n", 1_300_000) }},
		{"problems-over.yaml", "stopped after", func() string { return objects + numbered("  o%[1]d: {type: box, next: p%[1]d}\n", 100_000) }},
		{"cycle.yaml", "cycle", func() string {
			return objects + numbered("  o%[1]d: {type: box, next: o%[2]d}\n", 100_000) + "  o100000: {type: box, next: o0}"
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			must(t, os.WriteFile(c.name, []byte(c.text()), 0o600))
			run(t, c.want, nil, "check", c.name)
		})
	}
}

func TestDocumentSources(t *testing.T) {
	t.Chdir(t.TempDir())
	run(t, "32 MiB", endless(' '), "check", "-")
	check := func(want, file string) {
		t.Helper()
		run(t, want, strings.NewReader(boxWith("text: {$file: "+file+"}")), "check", "-")
	}
	check(accepted, sparse(t, "under", 32*MiB))
	check("32 MiB", sparse(t, "over", 100_000*MiB))
	check("regular", "/dev/zero")

	must(t, os.WriteFile("list", []byte(rep("0,", 1_000_000)+"0"), 0o600))
	const reader = "  o%[1]d: {type: box, numbers: {$file: list}}\n"
	run(t, accepted, strings.NewReader(objects+numbered(reader, 4)), "check", "-")
	run(t, "references add", strings.NewReader(objects+numbered(reader, 120)), "check", "-")
}

// Each shape is applied, replaced, dumped, drawn, searched and removed.
func TestLargeTrees(t *testing.T) {
	const n = 50_000
	for name, text := range map[string]string{
		"wide":   objects + numbered("  o%[1]d: {type: box}\n", n),
		"chain":  objects + numbered("  o%[1]d: {type: box, next: o%[2]d}\n", n) + "  o50000: {type: box}",
		"star":   boxWith("text: hub") + numbered("  o%[1]d: {type: box, next: a, back: a}\n", n),
		"ladder": objects + numbered("  o%[1]d: {type: box, next: o%[2]d, parts: [o%[2]d]}\n", n) + "  o50000: {type: box}",
		"fan":    boxWith("parts: ["+numbered("o%[1]d, ", n)+"]") + numbered("  o%[1]d: {type: box}\n", n),
		"list":   boxWith("parts: [" + numbered("{id: p%[1]d}, ", n) + "]"),
	} {
		t.Run(name, func(t *testing.T) {
			h := start(t)
			run(t, accepted, strings.NewReader(text), "apply", "-")
			run(t, accepted, strings.NewReader(strings.ReplaceAll(text, "type: box", "type: box, plain: 1")), "apply", "-")
			run(t, accepted, nil, "dump")
			run(t, accepted, nil, "tree", "--dot")
			h.qmp(accepted, "kin-search", `"links":true,"offset":40000`)
			h.qmp(accepted, "kin-describe-object", `"path":"/objects/`, text[len(objects)+2:strings.Index(text, ": {")], `"`)
			run(t, accepted, strings.NewReader(objects+"  {}"), "apply", "-")
		})
	}
}
